# Turns the report's style and scripts into C arrays, and adds those to core_sources. The scripts are
# joined in this order, so main.js finds the others' constants in place.
set(page_folder ${PROJECT_SOURCE_DIR}/src/report/page)
set(page_style style.css)
set(page_script units.js elements.js tooltip.js saving.js chart.js speed_cost.js fabric.js link.js
    faults.js history.js jobs.js training.js goodput.js senders.js telemetry.js comparison.js
    explanation.js pairs.js search.js main.js)

set(page_source "#include \"report/html.h\"\n")
foreach(array page_style page_script)
  string(APPEND page_source "const unsigned char rw_${array}[] = {\n")
  foreach(name ${${array}})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_folder}/${name})
    file(READ ${page_folder}/${name} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND page_source "${bytes}\n")
  endforeach()
  string(APPEND page_source "0};\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/page.c CONTENT "${page_source}")
list(APPEND core_sources ${PROJECT_BINARY_DIR}/generated/page.c)
