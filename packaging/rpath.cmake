# Lets installed programs find the library, whose folder the loader does not search.

# With find_package, the library is already where it stays. Installation removes the run path that
# CMake adds, but not one that is a link option.
target_link_options(minesweeper INTERFACE
    "$<INSTALL_INTERFACE:LINKER:-rpath,$<TARGET_FILE_DIR:MineSweeper::minesweeper>>")

if(PROJECT_IS_TOP_LEVEL)
    return()
endif()

# As part of another project, it is installed with that project. A link option would here make
# programs in the build tree prefer an older, installed copy; so those that link the library get an
# INSTALL_RPATH, once they have all been defined.

function(minesweeper_list_targets result folder)
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
    foreach(child IN LISTS children)
        minesweeper_list_targets(more "${child}")
        list(APPEND targets ${more})
    endforeach()
    set(${result} ${targets} PARENT_SCOPE)
endfunction()

# The targets that a property names. One inside a generator expression counts, whatever the condition.
function(minesweeper_list_links result target property)
    get_property(links TARGET ${target} PROPERTY ${property})
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" words "${links}")
    set(targets "")
    foreach(word IN LISTS words)
        if(TARGET ${word})
            get_property(original TARGET ${word} PROPERTY ALIASED_TARGET)
            list(APPEND targets ${word} ${original})
        endif()
    endforeach()
    set(${result} ${targets} PARENT_SCOPE)
endfunction()

function(minesweeper_add_install_rpaths)
    minesweeper_list_targets(targets "${CMAKE_SOURCE_DIR}")
    list(REMOVE_ITEM targets minesweeper_check minesweeper_count)
    foreach(target IN LISTS targets)
        foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
            minesweeper_list_links(links ${target} ${property})
            foreach(link IN LISTS links)
                list(APPEND ${link}_is_in_${property}_of ${target})
            endforeach()
        endforeach()
    endforeach()

    set(pending minesweeper)
    set(users "")
    while(NOT pending STREQUAL "")
        list(POP_FRONT pending carrier)
        if(NOT ${carrier}_is_visited)
            set(${carrier}_is_visited TRUE)
            list(APPEND pending ${${carrier}_is_in_INTERFACE_LINK_LIBRARIES_of})
            list(APPEND users ${${carrier}_is_in_LINK_LIBRARIES_of})
        endif()
    endwhile()
    list(REMOVE_DUPLICATES users)
    get_property(paths GLOBAL PROPERTY MINESWEEPER_INSTALL_RPATH)
    set_property(TARGET ${users} APPEND PROPERTY INSTALL_RPATH ${paths})
endfunction()

# The first follows a tree that is moved; the second serves programs that are not in bin/.
set(folder ${CMAKE_INSTALL_FULL_LIBDIR}/minesweeper)
file(RELATIVE_PATH bin_to_folder ${CMAKE_INSTALL_FULL_BINDIR} ${folder})
set_property(GLOBAL PROPERTY MINESWEEPER_INSTALL_RPATH "$ORIGIN/${bin_to_folder}" ${folder})
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL minesweeper_add_install_rpaths)
