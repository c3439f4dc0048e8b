//! The C-style quoting that git prints unusual names in.

use crate::error::{Error, Result, quoted};
use crate::names::utf8;

pub(super) fn unquote(line: &str) -> Result<String> {
    let bytes = unescape(line.as_bytes()).ok_or_else(|| {
        Error::usage(format!(
            "{} starts with a double quote, and is not quoted as git quotes a path",
            quoted(line)
        ))
    })?;
    utf8(&bytes).map(str::to_owned)
}

fn unescape(line: &[u8]) -> Option<Vec<u8>> {
    let mut rest = line.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&byte) = rest.split_off_first() {
        bytes.push(match byte {
            b'"' => return None,
            b'\\' if rest.first()?.is_ascii_digit() => {
                u8::from_str_radix(str::from_utf8(rest.split_off(..3)?).ok()?, 8).ok()?
            }
            b'\\' => {
                let letter = rest.split_off_first()?;
                b"\x07\x08\t\n\x0b\x0c\r\"\\"[b"abtnvfr\"\\".iter().position(|known| known == letter)?]
            }
            _ => byte,
        });
    }
    Some(bytes)
}
