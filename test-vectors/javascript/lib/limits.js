// The fixed numbers of specs/limits.md that the CDDL does not already give.

export const VERSION = 1;
export const CAPABILITIES = ['inquiry', 'commitment', 'reinstatement', 'arbitration'];
export const CBOR_DEPTH = 16;
export const CBOR_ITEMS = 65_536;
export const CLOCK_SKEW = 120;
export const FRESHNESS = 900;
export const DESCRIPTOR_BYTES = 65_536;
export const ENTRY_BYTES = 98_304;
export const HISTORY_ENTRIES = 10_000;
export const HISTORY_BYTES = 33_554_432;
export const ATTESTATION_BYTES = 4_096;
export const FORWARDS = 8;
export const CHECKPOINT_BYTES = 131_072;
export const LOG_PAGE = 1_024;
export const ENCLOSED_CHECKPOINT_BYTES = 1_024;
export const ENVELOPE_BYTES = 1_048_576;
export const ENVELOPE_LIFETIME = 2_592_000;
export const SUBJECT_CHARACTERS = 1_000;
export const BODY_BYTES = 524_288;
export const ATTACHMENT_BYTES = 104_857_600;
export const CHUNK_BYTES = 458_752;
export const REQUEST_BYTES = 4_194_304;
export const REQUEST_ENVELOPES = 256;
export const REQUEST_DOMAINS = 8;
export const PROOF_BYTES = 65_536;
export const COLLECT_WAIT = 50;
