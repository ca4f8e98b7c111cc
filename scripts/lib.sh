# shellcheck shell=bash
# What the commands of ./dev share. Progress goes to standard error.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${JOBS:-$(nproc)}
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/sluice

# shellcheck source=scripts/distribution.sh
. "$root/scripts/distribution.sh"
toolset=$(gcc_toolset)
PATH=${toolset:+/opt/rh/$toolset/root/usr/bin:}$PATH:$cache_dir/prometheus/usr/bin

library_packages=(g++ libibverbs-dev librdmacm-dev libev-dev libsodium-dev libgtest-dev)
[[ -d $root/bundled ]] ||
  library_packages+=(libfmt-dev libexpected-dev libboost-dev libcli11-dev nlohmann-json3-dev)
test_packages=(libgmock-dev librapidcheck-dev libbenchmark-dev)
tool_packages=(make autoconf automake libtool pkgconf jq patch)

ccache=$(if command -v ccache >/dev/null; then echo 'ccache '; fi)
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 # so that checkouts share results

say() { echo "dev: $*" >&2; }
die() { say "$@" && exit 1; }

# Prints this host's first active RDMA port, as in mlx5_0:1, or fails.
active_rdma_port() {
  grep -ls ': ACTIVE$' /sys/class/infiniband/*/ports/*/state | awk -F/ 'NR == 1 { print $5 ":" $7 }'
}

# may_sudo PURPOSE
may_sudo() { command -v sudo >/dev/null && sudo -p "dev: password for %p, ${1//%/%%}: " true; }

is_installed() {
  case $(installer) in
    apt-get) dpkg-query -Wf '${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed ;;
    dnf) rpm -q --whatprovides "$(package_names "$1")" ;;
    *) false ;;
  esac >/dev/null
}

# require_packages DEBIAN-PACKAGE...: installs those that are missing. Without apt or dnf it lists them.
require_packages() {
  local package missing=() names sudo=()
  for package; do
    [[ -n $(package_names "$package") ]] || die "this command needs Debian, for its package $package"
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  [[ -n $(installer) ]] || { say "if need be, $(how_to_install "$@")" && return; }

  if ((EUID != 0)); then
    sudo=(sudo)
    may_sudo "to install packages" || die "first, $(how_to_install "${missing[@]}")"
  fi
  mapfile -t names < <(package_names "${missing[@]}")
  say "installing ${names[*]}${sudo:+ (with sudo)}"
  if [[ $(installer) == dnf ]]; then
    "${sudo[@]}" dnf install -qy "${names[@]}" >/dev/null || die "first, $(how_to_install "${missing[@]}")"
    return
  fi
  # Commands that run side by side take turns, where apt itself would fail.
  flock "$root/scripts" "${sudo[@]}" apt-get update -qq >&2 || say "going on with the package lists as they are"
  flock "$root/scripts" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${names[@]}" >/dev/null
}

# unpack_package PACKAGE FOLDER: gets a package's files without installing it, which takes no
# privilege and starts no service.
unpack_package() (
  mkdir -p "$cache_dir"
  scratch=$(mktemp -d -p "$cache_dir") && trap 'rm -rf "$scratch"' EXIT && cd "$scratch" &&
    apt-get download -qq -o APT::Sandbox::User=root "$1" >&2 && dpkg -x ./*.deb files &&
    rm -rf "$2" && mv -T files "$2"
)

# Debian has promtool only in the package of the Prometheus server.
fetch_promtool() {
  if [[ $(installer) == apt-get ]] && ! command -v promtool >/dev/null; then
    say "fetching promtool"
    unpack_package prometheus "$cache_dir/prometheus" || say "going on without it"
  fi
}

# quietly LOG COMMAND...: shows the command's output only if it fails.
quietly() {
  "${@:2}" >"$1" 2>&1 && return
  tail -n 40 "$1" >&2
  die "$2 failed; its output is in $(realpath "$1")"
}

# configure_tree NAME [CONFIGURE-ARGUMENT...]: prepares build/NAME and sets build_dir to it.
configure_tree() {
  build_dir=$root/build/$1
  local arguments=("${@:2}")
  # Make would take that build's objects for this one's.
  [[ ! -e $root/config.status ]] || die "the checkout holds a build of its own; run make distclean"
  require_packages "${tool_packages[@]}" "${library_packages[@]}"
  [[ $* != *--enable-tests* ]] || require_packages "${test_packages[@]}"
  mkdir -p "$build_dir"

  if [[ ! -e $root/Makefile.in || $root/configure.ac -nt $root/configure ]]; then
    say "bootstrapping"
    quietly "$root/build/autoreconf.log" autoreconf -i "$root"
    touch "$root/configure"
  fi
  if [[ $(cat "$build_dir/arguments" 2>/dev/null) != "${arguments[*]}" ]]; then
    say "configuring build/$1"
    rm -rf "$build_dir" && mkdir "$build_dir"
    (cd "$build_dir" && quietly configure.log ../../configure "${arguments[@]}")
    echo "${arguments[*]}" >"$build_dir/arguments"
  fi
}

# make_targets [TARGET...]: in build_dir.
make_targets() {
  say "building in ${build_dir#"$root/"}"
  # Optimising GoogleTest's macros would take most of the build's time, and gain nothing.
  flock --close "$build_dir" make -C "$build_dir" --no-print-directory -j "$jobs" \
    --eval='test/%.o units/%_test.o units/%_tests.o: CXXFLAGS += -Og' "$@" >&2
}

# build VARIANT [TARGET...]: builds in build/VARIANT (default, quick, asan, tsan, clang or fuzz); sets build_dir.
build() {
  local variant=$1 cc=${CC:-gcc} cxx=${CXX:-g++} flags runtimes='' benchmarks=no
  case $variant in
    default) flags='-O2 -g1' benchmarks=yes ;;
    quick) flags='-Og' ;;
    asan)
      flags='-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'
      cc=gcc cxx=g++ runtimes='-lasan -lubsan'
      ;;
    tsan) flags='-Og -g1 -fsanitize=thread' cc=gcc cxx=g++ ;;
    clang) flags='-O1 -g1 -Werror' benchmarks=yes cc=clang-19 cxx=clang++-19 ;;
    fuzz)
      flags='-O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'
      cc=clang-19 cxx=clang++-19
      ;;
    *) die "there is no build variant called $variant" ;;
  esac
  # libtool leaves the sanitizers' runtimes out of libraries, but ours are preloaded into shells.
  configure_tree "$variant" --enable-tests --enable-benchmarks=$benchmarks \
    CC="$ccache$cc" CXX="$ccache$cxx" CFLAGS="$flags" CXXFLAGS="$flags" LIBS="$runtimes"
  make_targets "${@:2}"
}
