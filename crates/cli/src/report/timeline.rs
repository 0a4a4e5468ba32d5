//! The report's chart of flagged statements over time.

use std::time::{Duration, UNIX_EPOCH};

use indicatif::HumanCount;
use maud::{Html, html};

use super::content::Moment;

const MAX_BARS: u64 = 96;
/// So that one event is a bar and not a wall.
const MIN_BARS: u64 = 24;
const STEPS: [u64; 12] = [1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY];
const DAY: u64 = 24 * 3600;
/// The end of the year 9999, after which a time cannot be shown.
const LAST_SECOND: i64 = 253_402_300_799;

fn label(second: u64) -> String {
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(second));
    time.to_string()[..19].replace('T', " ")
}

/// No bar is shorter than `finest` seconds.
pub fn render(moments: &[Moment], finest: u64) -> Html {
    let second = |moment: &Moment| moment.at.clamp(0, LAST_SECOND) as u64;
    let seconds = || moments.iter().map(second);
    let Some((first, last)) = seconds().min().zip(seconds().max()) else { return html! {} };
    let needed = (last - first + 1).div_ceil(MAX_BARS).max(finest);
    let step = STEPS.into_iter().find(|&step| step >= needed).unwrap_or(needed);
    let first = (first / step).min((last / step).saturating_sub(MIN_BARS - 1));
    let mut bars = vec![(0, 0); (last / step - first + 1) as usize];
    for moment in moments {
        let bar = &mut bars[(second(moment) / step - first) as usize];
        *bar = (bar.0 + moment.count, bar.1 + moment.ran);
    }
    let most = bars.iter().map(|(count, _)| *count).fold(1, u64::max);
    html! {
        h2 { "Timeline" }
        div.bars role="img" aria-label="Flagged statements over time" {
            @for (at, (count, ran)) in (first..).zip(&bars) {
                div style={ "height:" ((count * 100).div_ceil(most)) "%" } title={ (label(at * step)) ": " (count) } {
                    @if *ran > 0 { div style={ "height:" ((ran * 100).div_ceil(*count.max(ran))) "%" } {} }
                }
            }
        }
        div.axis.quiet {
            span { (label(first * step)) }
            span {
                "Each bar is " (humantime::format_duration(Duration::from_secs(step))) "; the tallest is " (HumanCount(most)) "."
                @if bars.iter().any(|(_, ran)| *ran > 0) { " Those that ran are orange." }
            }
            span { (label(last)) }
        }
    }
}
