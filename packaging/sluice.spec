# Enterprise Linux has some of the header-only libraries too old, or not at all.
%if 0%{?rhel}
%bcond_without bundled
%else
%bcond_with bundled
%endif

%if 0%{?el8}
%global toolset gcc-toolset-13
%endif

# Link-time optimization would let the flattened message slots take in the whole engine.
%global _lto_cflags %{nil}
# These two are for LD_PRELOAD, and nothing links against them.
%global __provides_exclude ^libsluice-(preload|soft)\\.so

Name:           sluice
Version:        0.2.0
Release:        1%{?dist}
Summary:        RDMA network method for OrangeFS
# Sluice, fmt and nlohmann-json are MIT; CLI11 is BSD-3-Clause, Boost BSL-1.0 and tl::expected CC0-1.0.
License:        MIT AND BSD-3-Clause AND BSL-1.0 AND CC0-1.0
# The project has no site. The tarball is what "make dist" writes.
Source0:        %{name}-%{version}.tar.gz
# BMI's layouts are known for 64-bit processors, and Sluice has been built for these.
ExclusiveArch:  x86_64 aarch64 ppc64le

BuildRequires:  %{?toolset:%{toolset}-}gcc-c++
%{?toolset:BuildRequires:  %{toolset}-annobin-plugin-gcc}
BuildRequires:  make
BuildRequires:  rdma-core-devel >= 35
BuildRequires:  libev-devel
BuildRequires:  libsodium-devel
BuildRequires:  systemd-rpm-macros
%if ! 0%{?el8}
BuildRequires:  gtest-devel >= 1.11
%endif
%if %{without bundled}
BuildRequires:  boost-devel >= 1.74
BuildRequires:  cli11-static >= 2.1
BuildRequires:  expected-devel
BuildRequires:  fmt-devel >= 8.1
BuildRequires:  json-static >= 3.11
%else
Provides:       bundled(boost) = 1.74.0
Provides:       bundled(cli11) = 2.1.2
Provides:       bundled(expected) = 1.0.0
Provides:       bundled(fmt) = 9.1.0
Provides:       bundled(json) = 3.11.2
%endif
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%global common_description %{expand:
Sluice takes the place of the bmi_ib and bmi_rdma methods of BMI, the message
layer of OrangeFS. Overload slows its transfers down and a fabric fault pauses
them, instead of ending them.}

%description %{common_description}

This package holds the sluice program, the library that puts Sluice into an
installed OrangeFS, and a software adapter for trying it without a device.

%package libs
Summary:        Libraries of Sluice, an RDMA network method for OrangeFS

%description libs %{common_description}

This package holds the method, and the BMI API for programs without OrangeFS.

%package devel
Summary:        Development files of Sluice, an RDMA network method for OrangeFS
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel %{common_description}

This package holds the headers and examples.

%package orangefs
Summary:        Runs the services of OrangeFS on Sluice
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description orangefs %{common_description}

This package holds drop-ins for the orangefs-server and orangefs-client units.
With it they run on Sluice from their next start.

%prep
%autosetup
%if %{without bundled}
rm -r bundled
%endif

%build
%{?toolset:. /opt/rh/%{toolset}/enable}
%configure --disable-tests --disable-benchmarks --disable-silent-rules \
  %{!?el8:--enable-conformance} %{?el8:--disable-conformance} \
  --with-systemdsystemunitdir=%{_unitdir} LT_SYS_LIBRARY_PATH=%{_libdir}
%make_build

%install
%{?toolset:. /opt/rh/%{toolset}/enable}
%make_install
rm %{buildroot}%{_libdir}/*.la
rm -r %{buildroot}%{_datadir}/doc/%{name}

%check
# The tests lock memory and listen on ports, which a build machine need not allow.
%{buildroot}%{_bindir}/sluice --version | grep -F %{version}

%files
%doc README.md doc/*
%{_bindir}/sluice
%{_libdir}/libsluice-preload.so
%{_libdir}/libsluice-soft.so
%{!?el8:%{_libdir}/%{name}/}
%{_datadir}/%{name}/
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/sluice
%{_mandir}/man1/sluice.1*
%{_mandir}/man7/sluice.7*

%files libs
%license LICENSE %{?with_bundled:bundled/licenses}
%{_libdir}/libsluice.so.0{,.*}
%{_libdir}/libsluice-bmi.so.0{,.*}

%files devel
%doc examples
%{_includedir}/%{name}/
%{_libdir}/libsluice.so
%{_libdir}/libsluice-bmi.so
%{_libdir}/pkgconfig/sluice.pc
%{_libdir}/pkgconfig/sluice-bmi.pc

%files orangefs
%{_unitdir}/orangefs-client.service.d/
%{_unitdir}/orangefs-server.service.d/

%changelog
* Wed Dec 30 2026 The Sluice authors <maintainer@sluice.invalid> - 0.2.0-1
- First RPM package
