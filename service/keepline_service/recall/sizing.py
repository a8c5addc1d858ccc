"""How much room recall gets on a turn. The scores decide, and the wording only tips them."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from keepline_service.recall.query import Query
from keepline_service.recall.ranking import Ranking

# A question mark multiplies the pull by this. A question that names a speaker or a day gains the second as well.
ASKS, NAMES_THE_CONVERSATION = 1.5, 0.65
# A match counts in full when its rarest word has this share of the rarity of a word that was said twice.
RARE_ENOUGH = 0.6
# The pull at which recall starts, at which it takes all the spare room, and at which older messages make way for it.
STARTS, TAKES_THE_SPARE_ROOM, MAKES_ROOM = 0.3, 0.5, 0.65
# What recall gets when it starts, of the spare room.
A_LITTLE = 0.15
# Hits below a share of the best score are noise: the first when recall starts, the second when it makes room.
FLOORS = 0.4, 0.04
# Older messages make way only for a statement's best few matches, which take so many tokens.
FOR_A_STATEMENT = 1000


def pull(query: Query, ranking: Ranking, in_view: NDArray[np.bool_]) -> float:
    """How much the message needs what is out of view, from 0 to about 1. `in_view` marks rows of the ranking.

    It is high when a hidden message has much of the query, in rare words, and nothing in view has as much.
    """
    if query.points_back or query.wants_overview:
        return 1.0
    out_of_view = ~in_view
    hidden = ranking.scores[out_of_view]
    if not (best := float(hidden.max(initial=0))):
        return 0.0
    better_than_in_view = max(1 - float(ranking.scores[in_view].max(initial=0)) / best, 0)
    new_words, new_identifier = ranking.words_missing_from(in_view)
    strength = sqrt(ranking.coverage[out_of_view].max()) * (better_than_in_view + new_words) / 2
    strength *= min(ranking.rarest / RARE_ENOUGH, 1) ** 2
    if query.asks:
        strength = strength * ASKS + (NAMES_THE_CONVERSATION if ranking.names_the_conversation else 0)
    return max(strength, STARTS) if new_identifier else strength


def room_for(query: Query, strength: float, spare: int, most: int) -> int:
    """A block of its own costs a turn its place in the provider's cache, and making room costs the whole window's."""
    if strength < STARTS:
        return 0
    if strength >= MAKES_ROOM:
        return max(min(most, FOR_A_STATEMENT) if query.is_statement else most, spare)
    return int(min(spare, most) * np.interp(strength, [STARTS, TAKES_THE_SPARE_ROOM], [A_LITTLE, 1]))


def goes_wide(query: Query, strength: float) -> bool:
    """Whether all that may bear on the message is wanted, and not just its best matches."""
    return strength >= MAKES_ROOM and not query.is_statement


def floor_for(query: Query, strength: float) -> float:
    if query.is_statement:
        strength = min(strength, TAKES_THE_SPARE_ROOM)
    return float(np.interp(strength, [STARTS, MAKES_ROOM], FLOORS))
