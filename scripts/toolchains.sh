# shellcheck shell=bash disable=SC2034,SC2154
# Compilers and libraries beyond the system's own. Each use_NAME leaves configure's arguments in
# `toolchain`, and what it has fetched in the cache, under `kit`.

conda_into_kit() {
  quietly "$cache_dir/micromamba.log" micromamba "$1" -y -p "$kit" --override-channels -c conda-forge "${@:2}"
}

# conda_kit NAME PACKAGE...
conda_kit() {
  kit=$cache_dir/toolchains/$1
  if [[ $(cat "$kit/packages" 2>/dev/null) != "${*:2}" ]]; then
    command -v micromamba >/dev/null || die "this needs micromamba, for conda-forge's compilers"
    say "fetching ${*:2}"
    rm -rf "$kit" && mkdir -p "$cache_dir"
    conda_into_kit create "${@:2}"
    echo "${*:2}" >"$kit/packages"
  fi
}

# The oldest of everything: what Enterprise Linux 8 and 9 have between them. Its programs run on the
# sysroot's own glibc 2.28.
use_oldest() {
  conda_kit oldest gxx_linux-64=11 sysroot_linux-64=2.28 fmt=8.1 rdma-core libev libsodium \
    gtest=1.11 gmock=1.11
  # Its package asks for a newer GoogleTest, which only its extras use.
  [[ -d $kit/include/rapidcheck ]] || conda_into_kit install --no-deps rapidcheck
  glibc=$kit/x86_64-conda-linux-gnu/sysroot/lib64 compilers=$kit/bin/x86_64-conda-linux-gnu
  [[ -d $kit/bundled ]] || "$root/scripts/bundle" "$kit/bundled"
  printf '%s\n' '*link:' \
    "+ -L$kit/lib -rpath-link $kit/lib %{!shared:%{!static:-dynamic-linker $glibc/ld-2.28.so --disable-new-dtags -rpath $glibc}}" >"$kit/specs"
  toolchain=(CPPFLAGS="-isystem $kit/include -isystem $kit/bundled/include"
    CC="$ccache$compilers-gcc -specs=$kit/specs" CXX="$ccache$compilers-g++ -specs=$kit/specs")
}

# use_newest CC CXX
use_newest() {
  conda_kit newest gxx clangxx sysroot_linux-64=2.34 rdma-core libev libsodium fmt cli11 nlohmann_json \
    cpp-expected libboost-headers gtest gmock rapidcheck
  # Libtool 2.4 misreads a space after -L.
  sed -i 's/-L[ ,]/-L/g' "$kit"/lib/gcc/*/*/conda.specs "$kit"/bin/*-clang{,++}.cfg
  toolchain=(CC="$ccache$kit/bin/$1" CXX="$ccache$kit/bin/$2" CPPFLAGS="-isystem $kit/include")
}

# use_cross PROCESSOR DEBIAN-ARCHITECTURE: the libraries are unpacked, so dpkg is not reconfigured.
use_cross() {
  local triplet=$1-linux-gnu libraries
  kit=$cache_dir/toolchains/$1 libraries=$kit/usr/lib/$triplet
  require_packages "g++-$triplet" qemu-user
  [[ -e $libraries/libsodium.so ]] || (
    say "fetching libraries for $2"
    rm -rf "$kit.new" && mkdir -p "$kit.new/lists/partial" && cd "$kit.new" || exit
    apt=(apt-get -qq -o APT::Architecture="$2" -o APT::Architectures="$2" -o APT::Sandbox::User=root
      -o Dir::State::Lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD")
    "${apt[@]}" update
    "${apt[@]}" download libibverbs{1,-dev} librdmacm{1,-dev} libnl-{,route-}3-200 libev{4,-dev} \
      libsodium{23,-dev} libg{test,mock}-dev librapidcheck-dev
    for package in ./*.deb; do dpkg -x "$package" .; done
    cp -a "lib/$triplet/." "usr/lib/$triplet/"
    rm -rf lists ./*.deb "$kit" && mv "$kit.new" "$kit"
  )
  toolchain=(--host="$triplet" CC="$ccache$triplet-gcc" CXX="$ccache$triplet-g++"
    LDFLAGS="-L$libraries -Wl,--disable-new-dtags,-rpath,$libraries,-rpath-link,$libraries")
}
