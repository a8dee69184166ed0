// The wire forms of names, domains, addresses and URLs: specs/encoding.md#objects.

const NAME = /^[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?$/;
const DOMAIN = /^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?[.])+[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const HTTP_URL = /^https?:\/\/([a-z0-9.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?(\/[A-Za-z0-9._~-]+)*$/;

export const isName = (text) => NAME.test(text);
export const isDomain = (text) => text.length <= 253 && DOMAIN.test(text);
export const isUrl = (text) => text.length <= 1_024 && HTTP_URL.test(text);

export function isAddress(text) {
  const parts = text.split('@');
  return parts.length === 2 && isName(parts[0]) && isDomain(parts[1]);
}
