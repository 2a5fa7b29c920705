//! Making a value smaller for as long as something holds of it.

use serde_json::Value;

use crate::generate::put;

/// `holds` is true of `value`. What is as in `usual` is only ever removed: a real id or path must not become another.
pub async fn shrink(value: Value, usual: &Value, holds: impl AsyncFnMut(&Value) -> bool) -> Value {
    let (mut shrinker, mut open) = (Shrinker { best: value, holds }, vec![String::new()]);
    while let Some(pointer) = open.pop() {
        let Some(current) = shrinker.best.pointer(&pointer).cloned() else { continue };
        let plain = usual.pointer(&pointer).filter(|_| !pointer.is_empty());
        let is_plain = match plain {
            Some(plain) => *plain == current || shrinker.tries(&pointer, Some(plain.clone())).await,
            None => false,
        };
        match current {
            _ if is_plain => {}
            Value::Object(members) => {
                for inner in members
                    .keys()
                    .map(|key| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")))
                {
                    let is_gone = shrinker.tries(&inner, None).await;
                    open.extend((!is_gone).then_some(inner));
                }
            }
            Value::Array(items) => {
                let kept = shrinker.slice(&pointer, &items, |part| part.to_vec().into()).await;
                open.extend((0..kept).map(|at| format!("{pointer}/{at}")));
            }
            // What is left of an IP address is another one.
            Value::String(text) if text.parse::<std::net::IpAddr>().is_ok() => {}
            Value::String(text) => shrinker.text(&pointer, &text).await,
            Value::Number(number) => {
                let whole = number.as_f64().unwrap_or_default().clamp(-9e18, 9e18) as i64;
                if number.is_i64() || shrinker.tries(&pointer, Some(whole.into())).await {
                    shrinker
                        .least(&pointer, whole.unsigned_abs(), |size| (size as i64 * whole.signum()).into())
                        .await;
                }
            }
            _ => {}
        }
    }
    shrinker.best
}

struct Shrinker<F> {
    best: Value,
    holds: F,
}

impl<F: AsyncFnMut(&Value) -> bool> Shrinker<F> {
    async fn tries(&mut self, pointer: &str, value: Option<Value>) -> bool {
        let mut candidate = self.best.clone();
        put(&mut candidate, pointer, value);
        let holds = candidate == self.best || (self.holds)(&candidate).await;
        if holds {
            self.best = candidate;
        }
        holds
    }

    /// The least size up to `known` for which it holds. Small ones come first, as a try that holds costs the most.
    async fn least(&mut self, pointer: &str, known: u64, of_size: impl Fn(u64) -> Value) -> u64 {
        let (mut low, mut high) = (0, known);
        while low < high {
            let size = low.midpoint(high).min(low.saturating_mul(4));
            match self.tries(pointer, Some(of_size(size))).await {
                true => high = size,
                false => low = size + 1,
            }
        }
        high
    }

    /// Cuts from the end and then from the start, and returns how many are left.
    async fn slice<T>(&mut self, pointer: &str, all: &[T], join: impl Fn(&[T]) -> Value) -> usize {
        let end =
            self.least(pointer, all.len() as u64, |length| join(&all[..length as usize])).await as usize;
        // Where all are alike, only the length counts.
        if end > 1 && join(&all[..end - 1]) == join(&all[1..end]) {
            return end;
        }
        self.least(pointer, end as u64, |length| join(&all[end - length as usize..end])).await as usize
    }

    /// The host of an address and the folders of a path stay, so that it leads nowhere new.
    async fn text(&mut self, pointer: &str, text: &str) {
        let (head, rest) = text.split_at(text.rfind('/').map_or(0, |at| at + 1));
        let (own, tail) = rest.split_at(
            rest.rfind("example.invalid")
                .map_or(rest.len(), |at| rest.floor_char_boundary(at.saturating_sub(1))),
        );
        let chars: Vec<_> = own.chars().collect();
        let join = |part: &[char]| Value::from(format!("{head}{}{tail}", String::from_iter(part)));
        if head.is_empty() && tail.is_empty() {
            self.slice(pointer, &chars, join).await;
        } else if !head.ends_with("//") && chars.len() > 1 {
            self.least(pointer, chars.len() as u64 - 1, |length| join(&chars[..=length as usize])).await;
        }
    }
}
