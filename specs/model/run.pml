/* The loop that every model runs. A model includes this before its properties, and defines:
 *
 *   start()   the first state
 *   event()   one thing that a person, an accident or a dishonest party does, which may also never happen
 *   work()    one step of the protocol, which does happen; with none left to take, it sets `quiet`
 *
 * Events and steps interleave in every order. Each is one transaction, so no property sees the middle of one.
 */

active proctype world() {
    atomic { start() }
    do
    :: atomic { event(); quiet = false }
    :: atomic { skip; work() }      /* without `skip`, an `else` in work() would wait until no event could happen */
    od
}

/* A model that is stuck in the middle of a step would satisfy every property from then on. */
active proctype watchdog() { atomic { timeout -> assert(false) } }

/* Events are bounded, so a run that is never quiet for good is one in which the protocol goes round in a circle. */
ltl comes_to_rest { <> [] quiet }
