# The toolchain and the libraries from conda-forge, in place of a distribution's: `./dev conda`.
name: graphkit
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - pkg-config
  - cli11
  - dlpack
  - eigen
  - flatbuffers
  - giflib
  - gmock
  - gtest
  - icu
  - isa-l
  - libabseil
  - libhwy
  - libjpeg-turbo
  - libpng
  - libprotobuf
  - libzip
  - nlohmann_json
  - onednn >=3 omp*
  - re2
  - snappy
  - xxhash
  - zlib
