//! Keys, and the other words that people type.

#![no_main]

use resident::{Bytes, Id, Key};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, ""));
    for key in [Key::new(first), Key::file(first), Key::new(first).sibling(second), Key::new(first).part(second)] {
        assert_eq!(Key::file(key.path()).path(), key.path(), "a path is not normal");
        assert!(!key.to_string().contains(char::is_control));
    }
    drop(first.parse::<Bytes>());
    if let Ok(id) = first.parse::<Id>() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
});
