// What a correspondent does with another's bookmarks: specs/delivery.md.

import { sha256 } from './bytes.js';
import { BOOKMARK_BYTES, BOOKMARKS } from './limits.js';
import { bytesUpTo, hash, list, map } from './schema.js';

const bookmark = bytesUpTo(BOOKMARK_BYTES);
export const ENCLOSED_BOOKMARKS = map({
  new: bookmark,
  vouched: list(hash, 0, BOOKMARKS + 1),
  shown: list(bookmark, 0, BOOKMARKS),
});

/** Gives what is `held` after an envelope, the oldest first, and whether to `show` that at once. */
export function holdBookmarks(held, given) {
  if (held.some((each) => each.equals(given.new))) return { held, show: false };
  const kept = held.filter((each) => !given.vouched.some((name) => name.equals(sha256(each))));
  return { held: [...kept.slice(0, BOOKMARKS - 1), given.new], show: kept.includes(held.at(-1)) };
}
