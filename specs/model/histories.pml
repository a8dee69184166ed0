/* Key histories and negotiation (../principals.md, ../versions.md): what a reader pins of one principal.
 *
 *     JOINED -- UPGRADED -- REVOKED -- RECOVERED          the owner's entries; all but the first list the capabilities
 *                      \           \
 *                       STALE       USURPED               a thief's, with a replaced root or with the present one
 *
 * The directory is dishonest: it shows the reader any history that has been signed, in any order, even
 * twice, and changes whatever no signature covers. The thief's entries list no capability. The reader may be restored.
 */

#define JOINED 0
#define UPGRADED 1
#define REVOKED 2
#define RECOVERED 3
#define STALE 4
#define USURPED 5
#define BIT(entry) (1 << (entry))

/* The history that ends in each entry, as a bit for each of its entries. */
hidden byte history[6] = { 1, 3, 7, 15, 19, 39 };
#define CONTAINS(head, entry) (history[head] & BIT(entry))
#define LISTS_CAPABILITIES(entry) (entry >= UPGRADED && entry <= RECOVERED)

byte written = BIT(JOINED);
byte pin, pin_at_backup;
bool uses_capabilities;         /* the reader holds this peer to the newer guarantees */
bool has_backup, was_restored;
bool owner_wrote;               /* mail from the owner, which names their head, is on its way */
byte lies;
bool quiet;
hidden byte is_stripped;        /* the directory leaves the capabilities out of its answer */

byte seen, seen_at_backup;      /* for the properties alone: every entry that the reader has pinned */

#if defined(NO_PIN)
#define IS_ACCEPTED(head) true
#elif defined(NO_OVERRIDING)
#define IS_ACCEPTED(head) CONTAINS(head, pin)
#else
#define IS_ACCEPTED(head) (CONTAINS(head, pin) || head == RECOVERED)
#endif

inline judge(head) {
    if
    :: IS_ACCEPTED(head) ->
        pin = head;
        seen = seen | history[head];
#ifdef NO_SIGNED_CAPABILITIES
        uses_capabilities = LISTS_CAPABILITIES(head) && !is_stripped
#else
        uses_capabilities = LISTS_CAPABILITIES(head)
#endif
    :: else                     /* `history_rollback` or `history_fork` */
    fi
}

#define APPENDS(entry, parent, is_owners) \
    :: written & BIT(parent) && !(written & BIT(entry)) -> \
        written = written | BIT(entry); owner_wrote = owner_wrote || is_owners
#define SHOWS(head) :: written & BIT(head) && lies < 4 -> lies++; select (is_stripped : 0 .. 1); judge(head)

inline start() { seen = BIT(JOINED) }

inline event() {
    if
    APPENDS(UPGRADED, JOINED, true)
    APPENDS(REVOKED, UPGRADED, true)
    APPENDS(RECOVERED, REVOKED, true)
    APPENDS(STALE, UPGRADED, false)
    APPENDS(USURPED, REVOKED, false)
    SHOWS(JOINED)
    SHOWS(UPGRADED)
    SHOWS(REVOKED)
    SHOWS(RECOVERED)
    SHOWS(STALE)
    SHOWS(USURPED)
    :: !has_backup -> has_backup = true; pin_at_backup = pin; seen_at_backup = seen
    :: has_backup && !was_restored ->
        was_restored = true; pin = pin_at_backup; seen = seen_at_backup; uses_capabilities = LISTS_CAPABILITIES(pin);
        owner_wrote = true      /* the owner offers their mail again */
    fi
}

/* A recovery may name another home, so the directory cannot keep it from a reader to whom the owner writes. */
inline work() {
    if
    :: owner_wrote ->
        owner_wrote = false;
        if :: written & BIT(RECOVERED) -> is_stripped = false; judge(RECOVERED) :: else fi
    :: else -> quiet = true
    fi
}

#include "run.pml"

#define HAS_SEEN(entry) (seen & BIT(entry))

ltl no_downgrade { [] (HAS_SEEN(UPGRADED) && pin != STALE && pin != USURPED -> uses_capabilities) }
ltl revoked_keys_stay_dead { [] (HAS_SEEN(REVOKED) -> pin != JOINED && pin != UPGRADED && pin != STALE) }
ltl recovery_ends_a_theft { [] (quiet && written & BIT(RECOVERED) -> pin == RECOVERED) }

ltl can_override_a_thief { [] !(HAS_SEEN(USURPED) && pin == RECOVERED && uses_capabilities) }
