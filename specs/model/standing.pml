/* Corrections and inquiries (../records.md): what a reader believes of one record, on which it relies.
 *
 * The author revises and retracts the record. The relay loses, repeats and delays units. The reader refuses
 * corrections, by its rules or because its directory is out of date. Either node is restored from a backup, the author
 * perhaps to before it shared the record, or wrote it.
 */

#ifndef MISHAPS
#define MISHAPS 3       /* losses, repeats, refusals and restores, in all */
#endif

/* An order is one byte: the author's position in its history, and a counter. */
#define ORDER(position, counter) ((position) * 16 + (counter))

typedef Statement { byte order; bool revised; bool retracted }      /* with order 0, there is none */

typedef Author {
    Statement last;             /* how the record stands, under the order of the last statement about it */
    bool has_record;
    bool knows_reader;
    bool awaits_answer
}

Author author, author_backup;
byte position, counter;
Statement believed, believed_at_backup;     /* at the reader */
bool reader_asks;               /* both entries list `inquiry` */
bool disclaimed;                /* the reader shows that the author has lost the record, and sends proof when it asks */
bool author_has_backup;

/* What is on its way. */
Statement mail, kept;           /* `kept` is a copy that the relay may deliver at any time */
byte answer;                    /* `ingested`, for the statement with this order */
byte question;                  /* an inquiry that names the statement with this order */
bool has_proof;
byte reply;                     /* a confirmation of the statement with this order, or: */
#define DISCLAIMER 255

bool has_asked;                 /* since anything last happened */
bool is_answered;               /* and that was answered, so asking again would change nothing */
byte mishaps;
bool quiet;

/* For the properties alone. */
bool mail_is_not_enough;        /* a node was restored, or the reader's rules turned a correction away */
bool was_adopted;

inline copy(to, from) { to.order = from.order; to.revised = from.revised; to.retracted = from.retracted }
inline clear(unit) { unit.order = 0; unit.revised = false; unit.retracted = false }

inline copy_author(to, from) {
    copy(to.last, from.last);
    to.has_record = from.has_record; to.knows_reader = from.knows_reader; to.awaits_answer = from.awaits_answer
}

inline state() {
    counter++;
    assert(counter < 16);
    author.last.order = ORDER(position, counter);
    if :: author.knows_reader -> author.awaits_answer = true; copy(mail, author.last) :: else fi
}

inline take_question() {
#ifndef NO_PROOF
    if
    :: has_proof && author.has_record && !author.knows_reader -> author.knows_reader = true; was_adopted = true; state()
    :: else
    fi;
#endif
    if
    :: !author.knows_reader -> reply = DISCLAIMER
    :: author.knows_reader && question == author.last.order -> reply = question
    :: author.knows_reader && question != author.last.order && !author.awaits_answer -> state()
    :: else                     /* its last word is on its way */
    fi;
    question = 0; has_proof = false
}

inline ingest(unit) {
#ifdef NO_ORDER
    believed.order = 0;
#endif
    if :: unit.order > believed.order -> believed.order = unit.order; believed.revised = unit.revised :: else fi;
    believed.retracted = believed.retracted || unit.retracted;
    disclaimed = false; has_asked = false; is_answered = false;
    answer = unit.order;
    clear(unit)
}

inline ask() { question = believed.order; has_proof = disclaimed; has_asked = true }

inline take_reply() {
    if
    :: reply == DISCLAIMER && !disclaimed -> disclaimed = true; ask()
    :: reply == DISCLAIMER && disclaimed -> is_answered = has_asked
    :: reply == believed.order -> disclaimed = false; is_answered = has_asked
    :: else
    fi;
    reply = 0
}

inline refuse(is_for_good) {
    if :: is_for_good && mail.order == author.last.order -> author.awaits_answer = false :: else fi;
    clear(mail)
}

#ifdef NO_SENDING_AGAIN
#define A_CODE_IS_FINAL true
#else
#define A_CODE_IS_FINAL false
#endif

#define MISHAP(is_possible) mishaps < MISHAPS && (is_possible) -> mishaps++

inline start() {
    author.has_record = true; author.knows_reader = true;
    counter = 2; author.last.order = 2; believed.order = 2;
    if :: reader_asks = true :: skip fi;
    if                          /* a backup from before the record was written, or shared; or none yet */
    :: author_has_backup = true
    :: author_has_backup = true; author_backup.has_record = true
    :: skip
    fi
}

#define CAN_CHANGE (author.has_record && !author.last.retracted)

inline event() {
    if
    :: CAN_CHANGE && !author.last.revised -> author.last.revised = true; state()
    :: CAN_CHANGE -> author.last.retracted = true; state()
    :: !author_has_backup -> author_has_backup = true; copy_author(author_backup, author)
    :: !believed_at_backup.order -> copy(believed_at_backup, believed)
    :: kept.order -> ingest(kept)
    :: MISHAP(mail.order); clear(mail)
    :: MISHAP(mail.order && !kept.order); copy(kept, mail)
    :: MISHAP(!kept.order); kept.order = 1; kept.revised = true; ingest(kept)     /* one overtaken long ago */
    :: MISHAP(answer || question || reply); answer = 0; question = 0; has_proof = false; reply = 0
    :: MISHAP(mail.order); refuse(A_CODE_IS_FINAL)      /* its order is ahead of the history that the directory shows */
    :: MISHAP(mail.order && !mail.retracted); mail_is_not_enough = true; refuse(true)
    :: MISHAP(author_has_backup);
        mail_is_not_enough = true; copy_author(author, author_backup); position++; counter = 0; state()
    :: MISHAP(believed_at_backup.order);                /* and the author, say, never hears of that */
        mail_is_not_enough = true; copy(believed, believed_at_backup); disclaimed = false
    fi;
    has_asked = false; is_answered = false
}

#ifdef NO_INQUIRY
#define WILL_ASK false
#else
#define WILL_ASK (reader_asks && !is_answered && !believed.retracted)
#endif

inline work() {
    if
    :: mail.order -> ingest(mail)
    :: answer -> if :: answer == author.last.order -> author.awaits_answer = false :: else fi; answer = 0
    :: question -> take_question()
    :: reply -> take_reply()
    :: else ->                  /* time passes */
        if
        :: author.awaits_answer -> copy(mail, author.last)
        :: WILL_ASK && !author.awaits_answer -> ask()
        :: else -> quiet = true
        fi
    fi
}

#include "run.pml"

/* A retraction is final, even one that its author has forgotten. */
#define AGREES (believed.retracted || !author.last.retracted && believed.revised == author.last.revised)

ltl corrections_arrive { [] (quiet && !mail_is_not_enough -> AGREES) }
ltl standing_converges { [] (quiet && reader_asks && author.has_record -> AGREES) }
ltl loss_is_shown { [] (quiet && reader_asks && !author.has_record -> disclaimed || believed.retracted) }

ltl can_correct_a_forgotten_reader { [] !(quiet && was_adopted && believed.retracted) }
ltl can_lose_the_record { [] !(quiet && reader_asks && !author.has_record && !believed.retracted) }
