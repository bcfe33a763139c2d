//! Walks trees in which each node knows its parent, however deep they are.

/// A value for each node, from its parent's. Fails with a node that is its own ancestor, or whose parent is not there.
pub(super) fn inherit<T: Clone>(
    len: usize,
    parent: impl Fn(usize) -> Option<usize>,
    value: impl Fn(usize, Option<&T>) -> T,
) -> Result<Vec<T>, usize> {
    let mut values = vec![None; len];
    let mut unknown = Vec::new();
    for start in 0..len {
        let mut next = Some(start);
        while let Some(node) = next.filter(|&node| values.get(node).is_none_or(Option::is_none)) {
            if node >= len || unknown.len() == len {
                return Err(unknown.pop().unwrap_or(start));
            }
            unknown.push(node);
            next = parent(node);
        }
        while let Some(node) = unknown.pop() {
            values[node] = Some(value(node, parent(node).and_then(|parent| values[parent].as_ref())));
        }
    }
    Ok(values.into_iter().flatten().collect())
}
