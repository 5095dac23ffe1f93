/* gem5's m5ops. Programs link them statically, so they are caught as the faults that they cause:
 * an instruction that x86 lacks, or a load from a window of /dev/mem. The driver carries them out. */
#include "shim.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define WINDOW_SIZE 0x10000
#define OPERATION_SHIFT 8

/* The instruction's two bytes are followed by the operation's two. */
static const uint8_t m5_opcode[] = {0x0F, 0x04};
enum { REX = 0x40, REX_W = 8, REX_R = 4, MOV_TO_REGISTER = 0x8B };

static struct stat device;
static char *_Atomic windows[8];

static uint64_t perform(uint32_t operation, const struct m5_arguments *arguments)
{
    struct call call = {
        .request = {KIND_M5OP, operation},
        .payload = (void *)arguments,
        .sent_size = sizeof *arguments,
    };
    call_in_session(&call);
    return call.reply.value;
}

static uint64_t perform_from(uint32_t operation, const greg_t *registers)
{
    struct m5_arguments arguments = {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                                     registers[REG_RCX], registers[REG_R8],  registers[REG_R9]};
    return perform(operation, &arguments);
}

/* For wavetank.h and for Python. */
EXPORT void wavetank_request_checkpoint(void)
{
    int before = errno;
    perform(M5OP_CHECKPOINT, &(struct m5_arguments){0});
    errno = before;
}

bool serve_m5_instruction(greg_t *registers)
{
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    if (code[0] != m5_opcode[0] || code[1] != m5_opcode[1])
        return false;
    registers[REG_RAX] = perform_from(code[2] | code[3] << 8, registers);
    registers[REG_RIP] += 4;
    return true;
}

/* The bytes of a memory operand, from its ModRM byte on. */
static size_t operand_size(const uint8_t *operand)
{
    unsigned mode = operand[0] >> 6;
    bool has_index = (operand[0] & 7) == 4, has_no_base = mode == 0 && (operand[has_index] & 7) == 5;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static bool load(uint32_t operation, greg_t *registers)
{
    static const int by_number[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    uint8_t prefix = (*code & 0xF0) == REX ? *code++ : 0;
    if (*code++ != MOV_TO_REGISTER)
        return false;
    uint64_t result = perform_from(operation, registers);
    int destination = by_number[(*code >> 3 & 7) + (prefix & REX_R ? 8 : 0)];
    registers[destination] = prefix & REX_W ? result : (uint32_t)result;
    registers[REG_RIP] = (greg_t)(code + operand_size(code));
    return true;
}

bool serve_m5_load(const char *address, greg_t *registers)
{
    for (size_t index = 0; index < LENGTH(windows); index++) {
        const char *window = windows[index];
        if (window && (size_t)(address - window) < WINDOW_SIZE)
            return load((address - window) >> OPERATION_SHIFT, registers);
    }
    return false;
}

bool is_m5_path(const char *path)
{
    return !strcmp(path, "/dev/mem") || !strcmp(path, "/dev/gem5/bridge") ||
           !strcmp(path, "/dev/gem5_bridge");
}

int open_m5_device(void)
{
    static int original = -1;
    if (!is_m5_device(original)) {
        original = memfd_create("m5ops", MFD_CLOEXEC);
        syscall(SYS_fstat, original, &device);
    }
    return fcntl(original, F_DUPFD_CLOEXEC, 0);
}

bool is_m5_device(int descriptor)
{
    return is_same_file(descriptor, &device);
}

void *map_m5_window(size_t size)
{
    static _Atomic size_t count;
    if (size > WINDOW_SIZE) {
        errno = EPERM;
        return MAP_FAILED;
    }
    claim_signal(SIGSEGV);
    char *window = mmap(NULL, WINDOW_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (window != MAP_FAILED)
        windows[count++ % LENGTH(windows)] = window;
    return window;
}

void forget_m5_window(const void *address)
{
    for (size_t index = 0; index < LENGTH(windows); index++)
        if (windows[index] == address)
            windows[index] = NULL;
}

/* A signal that is ignored must stay so across exec, which a handler would undo. */
__attribute__((constructor)) static void catch_m5_instructions(void)
{
    struct sigaction inherited;
    if (sigaction(SIGILL, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        claim_signal(SIGILL);
}
