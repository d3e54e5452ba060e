// What it takes to run a launch again just as it ran: the memory that it has overwritten, and each
// way in which the debugger has changed its schedule.
#pragma once

#include "gdb-ppu/agent/run.h"
#include "gdb-ppu/agent/undo.h"

// Between two turns if it has no instruction.
typedef struct {
    uint64_t turn;
    const HggcInstruction *instruction;
    uint64_t progress;
    uint32_t lanes;
} Moment;

typedef struct {
    enum {
        CHANGE_ANSWER, // From this turn on, warps may run if they might not, or the reverse.
        CHANGE_ADMIT,
        CHANGE_HOLD,
    } kind;
    Moment moment;
    uint64_t block;
} Change;

typedef enum {
    REVERSE_NONE,
    REVERSE_CONTINUE,
    REVERSE_NEXT,
    REVERSE_STEP,
    REVERSE_INSTRUCTION,
    REVERSE_FINISH,
} Reverse;

typedef struct {
    bool is_found;
    Moment moment;
    Stop stop;
} Landing;

typedef struct History {
    const char *obstacle; // Why it cannot be replayed, or NULL.
    uint64_t work_begun;
    Undo undo;
    Change *changes;
    size_t change_count, change_capacity;
    uint64_t turn;
    bool is_refusing;
    bool is_within_instruction;
    uint64_t prints, most_prints;
    // Of a replay.
    Reverse asked, way;
    bool is_restarting, ends_in_fault;
    size_t next_change;
    Moment end, latest;
    Focus focus;
    uint32_t focus_level, depth;
    bool has_transferred;
    Spot *lines; // By depth, where the focus last was.
    Landing landing, fallback;
} History;

// history.c

bool history_begin(Run *run);
void history_end(Run *run);

static inline void history_count_turn(Run *run)
{
    run->history->turn++;
}

Moment history_moment(const Run *run, const HggcEvent *event);
void history_note_answer(Run *run, bool is_allowed);
void history_note_hold(Run *run, const HggcEvent *event);
void history_note_interruption(Run *run, bool is_within_instruction);
// Starts a block out of turn. False when out of memory.
bool history_admit(Run *run, uint64_t block);
bool history_admit_again(Run *run, uint64_t block);
void history_do_chore(Run *run, const HggcEvent *event);
// Keeps what lies there, if it is not kept yet. Returns the range around it that is.
void history_save(Run *run, uint64_t address, uint64_t size, uint64_t kept[2]);

// replay.c

// While the launch stands still. Returns why it cannot go back, or NULL.
const char *replay_ask(Run *run, Reverse way);
void replay_begin_if_asked(Run *run);
// At its end. Says whether the launch is to run again.
bool replay_restarts(Run *run);
bool replay_holds(Run *run, const HggcEvent *event);
// False once the replay has ended, and so has no answer.
bool replay_answers(Run *run, bool *is_allowed);
// Takes over the stop's message.
void replay_note_write(Run *run, Stop stop);
// The launch stays where the replay has got to.
void replay_give_up(Run *run);
// A fault has come. Says whether it is to be shown.
bool replay_meets_fault(Run *run);
