//! Which of a text's data the normaliser looked at.

use std::ops::Range;

/// Spans this close become one, as the two sides of `1 = 1` do.
const NEAR: u32 = 4;

/// Stretches of a text that cover every literal and comment on whose content its tokens depend.
/// They may cover more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DataRead {
    /// In no order. The unused ones come last, and are empty.
    spans: [[u32; 2]; Self::MAX_SPANS],
}

impl DataRead {
    pub const MAX_SPANS: usize = 6;

    pub fn everything() -> Self {
        Self::default().with(0..usize::MAX)
    }

    pub fn is_empty(&self) -> bool {
        self.spans().next().is_none()
    }

    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans
            .iter()
            .map(|&[start, end]| start as usize..end as usize)
            .take_while(|span| !span.is_empty())
    }

    /// With no room left, the nearest span grows to cover the new one.
    pub(crate) fn with(mut self, new: Range<usize>) -> Self {
        // No text that long is cached.
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        let new = narrow(new.start).min(u32::MAX - 1)..narrow(new.end);
        let distance = |&&mut [start, end]: &&mut [u32; 2]| match start < end {
            true => start.saturating_sub(new.end).max(new.start.saturating_sub(end)),
            false => NEAR + 1,
        };
        if let Some(span) = self.spans.iter_mut().min_by_key(distance).filter(|_| !new.is_empty()) {
            let [start, end] = if span[0] < span[1] { *span } else { [new.start, new.end] };
            *span = [start.min(new.start), end.max(new.end)];
        }
        self
    }
}
