// Stands first in each unit that the build makes of several source files.
#pragma once

// GCC takes an included source file for a header, where a member of a local type would be a bug.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
