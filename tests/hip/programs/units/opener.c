// `opener LIBRARY FUNCTION ...` opens each library, calls its function twice and closes it again.

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
    // The runtime outlives the libraries, as it does in a program that uses HIP itself.
    if (!dlopen("libamdhip64.so", RTLD_NOW)) return puts(dlerror()), 1;
    for (int i = 1; i + 1 < argc; i += 2) {
        void* library = dlopen(argv[i], RTLD_NOW);
        if (!library) return puts(dlerror()), 1;
        int (*function)(void) = dlsym(library, argv[i + 1]);
        function();
        printf("%s %d\n", argv[i + 1], function());
        dlclose(library);
    }
}
