# shellcheck shell=sh
# What this system calls its packages, for configure and ./dev. Both name them as Debian does.

# Prints the names in os-release(5), the nearest first, and the release: " rocky rhel fedora 8.10 ".
# shellcheck disable=SC1090
distribution() (. "${OS_RELEASE:-/etc/os-release}" && echo " ${ID-} ${ID_LIKE-} ${VERSION_ID-} ")

# Prints apt-get, dnf, or nothing.
installer() {
  case $(distribution 2>/dev/null) in
    *' debian '*) echo apt-get ;;
    *' rhel '* | *' fedora '*) echo dnf ;;
  esac
}

# Enterprise Linux 8 has a compiler that is new enough only beside its own.
gcc_toolset() {
  case $(distribution 2>/dev/null) in *' rhel '*' 8.'* | *' rhel '*' 8 ') echo gcc-toolset-13 ;; esac
}

# Prints nothing for what only the commands for Debian use.
dnf_name() {
  case $1 in
    g++) echo "$(gcc_toolset | sed 's/$/-/')gcc-c++" ;;
    libibverbs-dev | librdmacm-dev) echo rdma-core-devel ;;
    libev-dev | libsodium-dev) echo "${1}el" ;;
    libbenchmark-dev) echo google-benchmark-devel ;;
    nlohmann-json3-dev) echo json-devel ;;
    libfmt-dev | libexpected-dev | libboost-dev | libcli11-dev | libg*-dev | librapidcheck-dev) echo "${1#lib}el" ;;
    iproute2) echo iproute ;;
    pkgconf) echo pkgconf-pkg-config ;;
    make | autoconf | automake | libtool | jq | patch | fio | python3) echo "$1" ;;
  esac
}

# package_names PACKAGE...: prints each of this system's once.
package_names() {
  for package; do
    if [ "$(installer)" = dnf ]; then dnf_name "$package"; else echo "$package"; fi
  done | awk '!seen[$0]++'
}

# how_to_install PACKAGE...: for a message.
how_to_install() {
  set -- "$(package_names "$@" | paste -sd ' ' -)"
  case $(installer) in
    apt-get) echo "as root, run: apt-get update && apt-get install $1" ;;
    dnf) echo "as root, run: dnf install $1 (on Enterprise Linux, with CRB or PowerTools and EPEL enabled)" ;;
    *) echo "install this system's equivalents of the Debian packages $1" ;;
  esac
}
