// All cases in one program, since hipcc takes seconds for each file.
#include "planted.hpp"

namespace memory {
#include "memory.hpp"
}
namespace race {
#include "race.hpp"
}
namespace init {
#include "init.hpp"
}
namespace waitcnt {
#include "waitcnt.hpp"
}
