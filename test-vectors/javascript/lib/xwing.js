// The one HPKE suite: specs/envelopes.md#sealing. A private key is X-Wing's 32-byte seed.

import { AEAD_ChaCha20Poly1305, KDF_HKDF_SHA256, KEM_MLKEM768_X25519 } from '@panva/hpke-noble';
import { ml_kem768_x25519 as xwing } from '@noble/post-quantum/hybrid.js';
import { CipherSuite, DecapError, EncapError, OpenError } from 'hpke';
import { check, refuse } from './refusal.js';

const suite = new CipherSuite(KEM_MLKEM768_X25519, KDF_HKDF_SHA256, AEAD_ChaCha20Poly1305);
const ENCAPSULATED_BYTES = 1_120;
const TAG_BYTES = 16;

export const publicKeyOf = (seed) => Buffer.from(xwing.getPublicKey(seed));

export async function seal(publicKey, info, plaintext) {
  try {
    const sealed = await suite.Seal(await suite.DeserializePublicKey(publicKey), plaintext, { info });
    return Buffer.concat([sealed.encapsulatedSecret, sealed.ciphertext]);
  } catch (error) {
    if (error instanceof EncapError) refuse('key_invalid');
    throw error;
  }
}

export async function open(seed, info, sealed) {
  check(sealed.length >= ENCAPSULATED_BYTES + TAG_BYTES, 'envelope_unopenable');
  const keys = {
    privateKey: await suite.DeserializePrivateKey(seed),
    publicKey: await suite.DeserializePublicKey(publicKeyOf(seed)),
  };
  const [encapsulated, ciphertext] = [sealed.subarray(0, ENCAPSULATED_BYTES), sealed.subarray(ENCAPSULATED_BYTES)];
  try {
    return Buffer.from(await suite.Open(keys, encapsulated, ciphertext, { info }));
  } catch (error) {
    if (error instanceof DecapError || error instanceof OpenError) refuse('envelope_unopenable');
    throw error;
  }
}
