//! How every plot looks. Each has its own white ground, so it reads on a light page or a dark one.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::element::DashedPathElement;
use plotters::prelude::*;

const WIDTH: u32 = 930;
const LEGEND_WIDTH: u32 = 245;
const HEAD_HEIGHT: u32 = 62;
const FONT: &str = "Helvetica, Arial, sans-serif";

pub(crate) const INK: RGBColor = RGBColor(31, 35, 40);
const FAINT: RGBColor = RGBColor(89, 99, 110);
const GRID: RGBColor = RGBColor(228, 232, 236);

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
pub(crate) const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    None,
    Dot,
    Ring,
    Square,
    Triangle,
    Cross,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stroke {
    None,
    Solid,
    Dashed,
}

pub(crate) struct Series {
    /// Empty to stay out of the legend.
    pub(crate) label: String,
    pub(crate) colour: RGBColor,
    pub(crate) stroke: Stroke,
    pub(crate) mark: Mark,
    pub(crate) points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub(crate) label: &'static str,
    pub(crate) is_log: bool,
    pub(crate) format: fn(f64) -> String,
}

pub(crate) struct Panel {
    /// Over the legend.
    pub(crate) heading: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) series: Vec<Series>,
}

/// Draws panels one above another. Returns false, and draws nothing, if there are none.
pub(crate) fn draw(path: &Path, title: &str, subtitle: &str, panels: &[Panel]) -> Result<bool> {
    let panel_height = match panels.len() {
        0 => return Ok(false),
        1 => 460,
        2 => 320,
        _ => 210,
    };
    let size = (WIDTH, HEAD_HEIGHT + panel_height * panels.len() as u32);
    let root = SVGBackend::new(path, size).into_drawing_area();
    root.fill(&WHITE)?;
    root.draw(&Text::new(title, (20, 16), text(19, INK)))?;
    root.draw(&Text::new(subtitle, (20, 41), text(13, FAINT)))?;
    let areas = root.split_vertically(HEAD_HEIGHT).1.split_evenly((panels.len(), 1));
    for (area, panel) in areas.iter().zip(panels) {
        let (plot, legend) = area.split_horizontally(WIDTH - LEGEND_WIDTH);
        draw_panel(&plot, panel)?;
        draw_legend(&legend, panel)?;
    }
    root.present().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

fn draw_panel(area: &Area, Panel { x, y, series, .. }: &Panel) -> Result<()> {
    let points = || series.iter().flat_map(|series| &series.points);
    let (xs, ys) = (Scale::new(x, points().map(|p| p.0)), Scale::new(y, points().map(|p| p.1)));
    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .x_label_area_size(42)
        .y_label_area_size(72)
        .build_cartesian_2d(xs, ys)?;
    (chart.configure_mesh())
        .x_desc(x.label)
        .y_desc(y.label)
        .x_label_formatter(&|value| (x.format)(*value))
        .y_label_formatter(&|value| (y.format)(*value))
        .label_style(text(13, FAINT))
        .axis_desc_style(text(14, INK))
        .axis_style(FAINT)
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .draw()?;
    let (left, top) = area.get_base_pixel();
    for series in series {
        let pixels = series.points.iter().map(|point| chart.backend_coord(point));
        let pixels: Vec<_> = pixels.map(|(x, y)| (x - left, y - top)).collect();
        draw_series(area, series, &pixels, &pixels)?;
    }
    Ok(())
}

fn draw_legend(area: &Area, panel: &Panel) -> Result<()> {
    let mut y = 20;
    if !panel.heading.is_empty() {
        area.draw(&Text::new(&*panel.heading, (4, y - 6), text(15, INK)))?;
        y += 26;
    }
    for series in panel.series.iter().filter(|series| !series.label.is_empty()) {
        draw_series(area, series, &[(4, y), (36, y)], &[(20, y)])?;
        area.draw(&Text::new(&*series.label, (44, y - 5), text(13, INK)))?;
        y += 22;
    }
    Ok(())
}

fn draw_series(
    area: &Area,
    series: &Series,
    line: &[(i32, i32)],
    marks: &[(i32, i32)],
) -> Result<()> {
    let (pen, fill) = (series.colour.stroke_width(2), series.colour.filled());
    match series.stroke {
        Stroke::None => {}
        Stroke::Solid if matches!(series.mark, Mark::None) => {
            area.draw(&PathElement::new(line, series.colour))?;
        }
        Stroke::Solid => area.draw(&PathElement::new(line, pen))?,
        Stroke::Dashed => area.draw(&DashedPathElement::new(line.to_vec(), 6, 4, pen))?,
    }
    for &(x, y) in marks {
        match series.mark {
            Mark::None => {}
            Mark::Dot => area.draw(&Circle::new((x, y), 4, fill))?,
            Mark::Ring => {
                area.draw(&Circle::new((x, y), 4, WHITE.filled()))?;
                area.draw(&Circle::new((x, y), 4, pen))?;
            }
            Mark::Square => area.draw(&Rectangle::new([(x - 4, y - 4), (x + 4, y + 4)], fill))?,
            Mark::Triangle => area.draw(&TriangleMarker::new((x, y), 6, fill))?,
            Mark::Cross => area.draw(&Cross::new((x, y), 4, pen))?,
        }
    }
    Ok(())
}

/// Plotters shrinks SVG text by 1.24, so this undoes that to take sizes in pixels.
fn text(pixels: u32, colour: RGBColor) -> TextStyle<'static> {
    (FONT, f64::from(pixels) * 1.24).into_font().color(&colour)
}

/// An axis that is linear from zero, or logarithmic with a tick at every power of ten.
struct Scale {
    is_log: bool,
    /// For a logarithmic axis, the exponents.
    low: f64,
    high: f64,
}

impl Scale {
    fn new(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let (least, most) = values.fold((f64::MAX, 0.0_f64), |(a, b), v| (a.min(v), b.max(v)));
        let (low, high) = match axis.is_log {
            true => (least.log10() - 0.15, most.log10() + 0.15),
            false => (0.0, most * 1.04),
        };
        Self { is_log: axis.is_log, low, high }
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let value = if self.is_log { value.log10() } else { *value };
        from + (f64::from(to - from) * (value - self.low) / (self.high - self.low)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        if !self.is_log {
            return plotters::coord::types::RangedCoordf64::from(self.range()).key_points(7);
        }
        let steps: &[f64] = if self.high - self.low < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = (self.low.floor() as i32..=self.high as i32).map(|n| 10_f64.powi(n));
        let ticks = powers.flat_map(|power| steps.iter().map(move |step| step * power));
        ticks.filter(|tick| self.range().contains(tick)).collect()
    }

    fn range(&self) -> Range<f64> {
        match self.is_log {
            true => 10_f64.powf(self.low)..10_f64.powf(self.high),
            false => self.low..self.high,
        }
    }
}
