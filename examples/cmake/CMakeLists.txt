cmake_minimum_required(VERSION 3.19)
project(app C)

include(LiteRtLm.cmake)
find_package(Threads REQUIRED)

add_executable(app main.c)
target_link_libraries(app PRIVATE litert_lm Threads::Threads)
set_target_properties(app PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

install(TARGETS app DESTINATION bin)
# Install every library, not only the linked ones: the engine opens its plug-ins at run time.
install(PROGRAMS ${LITERT_LM_LIBRARIES} DESTINATION lib)
