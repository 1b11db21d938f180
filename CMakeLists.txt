cmake_minimum_required(VERSION 3.20...4.0)
project(mdlimage LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "mdlimage uses GNU vector extensions, which Microsoft's compiler lacks. Install the C++ Clang "
                      "tools in the Visual Studio Installer, then run: pip install . -Ccmake.args=-TClangCL")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(default_levels baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  list(APPEND default_levels v3 v4)
endif()
set(MDLIMAGE_LEVELS "${default_levels}" CACHE STRING "Instruction sets to build: baseline, v3, v4")
set(MDLIMAGE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
option(MDLIMAGE_PYTHON "Build the Python extension modules" OFF)

if(MDLIMAGE_PYTHON)
  find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  # Empty where the cmeel-eigen wheel is absent, which leaves the system's Eigen.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(Eigen3 CONFIG REQUIRED HINTS ${eigen_hint})
find_package(Threads REQUIRED)

if(MSVC)
  set(gnu_flag "/clang:")  # the kernels use GNU vector extensions, so Windows builds with clang-cl
else()
  add_compile_options(-Wall -Wextra -Wno-psabi)
endif()
add_compile_options(${gnu_flag}-fno-math-errno ${gnu_flag}-fno-trapping-math)
if(MDLIMAGE_SANITIZE)
  add_compile_options(-fsanitize=${MDLIMAGE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${MDLIMAGE_SANITIZE})
endif()

file(GLOB_RECURSE segmentation_sources CONFIGURE_DEPENDS cpp/segmentation/*.cpp)
file(GLOB other_sources CONFIGURE_DEPENDS cpp/common/*.cpp cpp/shapes/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "/processor.cpp$")
# Without fused multiply-add, every instruction set picks the same split.
set_source_files_properties(${segmentation_sources} PROPERTIES COMPILE_OPTIONS ${gnu_flag}-ffp-contract=off)

# A binary per level: in a shared one, the linker may hand baseline code an AVX copy of a template.
foreach(level IN LISTS MDLIMAGE_LEVELS)
  add_library(mdlimage_${level} STATIC ${segmentation_sources} ${other_sources})
  target_include_directories(mdlimage_${level} PUBLIC cpp)
  target_link_libraries(mdlimage_${level} PUBLIC Eigen3::Eigen Threads::Threads)
  if(NOT level STREQUAL "baseline")
    target_compile_options(mdlimage_${level} PUBLIC -march=x86-64-${level})
  endif()
  if(MDLIMAGE_PYTHON)
    pybind11_add_module(_kernels_${level} NO_EXTRAS ${binding_sources})
    target_compile_definitions(_kernels_${level} PRIVATE MDLIMAGE_MODULE=_kernels_${level})
    target_link_libraries(_kernels_${level} PRIVATE mdlimage_${level})
    install(TARGETS _kernels_${level} DESTINATION mdlimage/_native)
  endif()
endforeach()

if(MDLIMAGE_PYTHON)
  pybind11_add_module(_processor NO_EXTRAS cpp/bindings/processor.cpp)
  install(TARGETS _processor DESTINATION mdlimage/_native)
else()
  add_subdirectory(bench/cpp)
endif()
