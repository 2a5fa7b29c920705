//! A line chart in SVG.

use super::{escape, report::pill};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 200.0;
/// Room for the labels.
const LEFT: f64 = 68.0;
const BOTTOM: f64 = 24.0;
const MARGIN: f64 = 14.0;

pub(super) struct Line {
    pub name: &'static str,
    /// A class of the style sheet.
    pub tone: &'static str,
    pub points: Vec<(f64, f64)>,
}

/// Both axes begin at 0. `ticks` are the labels along the bottom, of which the last is its end.
pub(super) fn chart(
    title: &str,
    lines: &[Line],
    ticks: &[(f64, String)],
    label: impl Fn(f64) -> String,
) -> String {
    let highest = lines.iter().flat_map(|line| &line.points).map(|(_, y)| *y).fold(0.0, f64::max);
    let (Some((end, _)), true) = (ticks.last(), highest > 0.0 && highest.is_finite()) else {
        return String::new();
    };
    let power = 10_f64.powf(highest.log10().floor());
    let top = [1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
        .map(|step| step * power)
        .into_iter()
        .find(|top| *top >= highest)
        .unwrap_or(highest);
    let (x, y) = (
        |x: f64| LEFT + x / end * (WIDTH - LEFT - 2.0 * MARGIN),
        |y: f64| HEIGHT - BOTTOM - y / top * (HEIGHT - BOTTOM - MARGIN),
    );
    let mut drawn = String::new();
    for level in [0.0, top / 2.0, top] {
        let (at, words) = (y(level), if level == 0.0 { "0".into() } else { escape(&label(level)) });
        drawn += &format!(
            r#"<path class="axis" d="M{LEFT} {at:.1}H{:.1}"/><text x="{}" y="{:.1}" text-anchor="end">{words}</text>"#,
            x(*end),
            LEFT - 8.0,
            at + 4.0
        );
    }
    for (at, words) in ticks {
        drawn += &format!(
            r#"<text x="{:.1}" y="{}" text-anchor="middle">{}</text>"#,
            x(*at),
            HEIGHT - 6.0,
            escape(words)
        );
    }
    for Line { tone, points, .. } in lines {
        let path: Vec<_> =
            points.iter().map(|point| format!("{:.1} {:.1}", x(point.0), y(point.1))).collect();
        drawn += &format!(r#"<path class="line {tone}" d="M{}h0"/>"#, path.join("L"));
    }
    let legend: String =
        lines.iter().filter(|_| lines.len() > 1).map(|line| pill(line.tone, line.name)).collect();
    format!(
        r#"<div><h3 class="row">{title}{legend}</h3><svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{drawn}</svg></div>"#
    )
}
