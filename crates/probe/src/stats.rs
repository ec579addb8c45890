//! Rounding, and order statistics of small lists.

/// The nearest whole number. Negative values and NaN give 0, and values too large give the maximum.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
pub fn nearest(value: f64) -> u64 {
    value.round() as u64
}

/// As [`nearest`], for a position in a list.
pub fn nearest_index(value: f64) -> usize {
    usize::try_from(nearest(value)).unwrap_or(usize::MAX)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// A quantile, interpolated between neighbouring values. Sorts in place, and so does not allocate.
pub fn quantile(values: &mut [f64], quantile: f64) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let position = quantile * values.len().checked_sub(1)? as f64;
    let below = values[nearest_index(position.floor())];
    let above = values[nearest_index(position.ceil())];
    Some(below + (above - below) * position.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(&mut values.into_iter().collect::<Vec<_>>(), 0.5)
}

/// The middle value, or the lower of the middle two: always one of the values given.
pub fn lower_median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_unstable();
    Some(values[values.len().checked_sub(1)? / 2])
}
