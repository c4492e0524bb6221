//! The explanation as a picture: a panel for each level, and a card for each chosen truth.

use gridsight_encoding::{Fate, Grid, Level, Positive};
use gridsight_geometry::{ImageSize, Placement, Rect, ResizeMode, Size};
use gridsight_image::Picture;
use gridsight_image::draw::{self, LabelledBox};

use super::view::{View, paste, whole};
use super::{Contest, Story, Tone, is_outdone};

const PAPER: [u8; 3] = [22, 24, 29];
const CARD: [u8; 3] = [38, 41, 49];
const INK: [u8; 3] = [236, 238, 242];
const TRUTH: [u8; 3] = [90, 230, 110];
const LOST: [u8; 3] = [255, 95, 95];
const WINNER: [u8; 3] = [70, 200, 255];
const RIVAL: [u8; 3] = [178, 182, 194];
const IGNORED: [u8; 3] = [255, 200, 50];

const COLUMNS: u32 = 3;
const GAP: u32 = 12;
const CARD_WIDTH: u32 = 500;
const WIDTH: u32 = COLUMNS * (CARD_WIDTH + GAP) + GAP;
const TALLEST_PANEL: u32 = 720;
const CLOSE_UP: u32 = 170;
const LINE: u32 = 21;
const TEXT: f32 = 16.0;

/// Draws `story` over `input`, the picture as the network sees it, with cards for `chosen` truths.
pub(super) fn draw(story: &Story, input: &Picture, chosen: &[usize]) -> Picture {
    let across = (story.levels.len() as u32).clamp(1, COLUMNS);
    let room = ImageSize::new((WIDTH - GAP) / across - GAP, TALLEST_PANEL);
    let size = Placement::new(input.size(), room, ResizeMode::Letterbox).resized;
    let panels: Vec<_> =
        (0..story.levels.len()).map(|level| panel(story, level, input, size)).collect();
    let cards: Vec<_> = chosen.iter().map(|&index| card(story, index, input)).collect();
    let header = [header(story, chosen.len())];

    let rows = [&header[..]]
        .into_iter()
        .chain(panels.chunks(COLUMNS as usize))
        .chain(cards.chunks(COLUMNS as usize));
    let height =
        |row: &[Picture]| GAP + row.iter().map(|part| part.size().height).max().unwrap_or(0);
    let mut sheet =
        Picture::filled(ImageSize::new(WIDTH, GAP + rows.clone().map(height).sum::<u32>()), PAPER);
    let mut y = GAP;
    for row in rows {
        let mut x = GAP;
        for part in row {
            paste(&mut sheet, part, [x as f32, y as f32]);
            x += part.size().width + GAP;
        }
        y += height(row);
    }
    sheet
}

fn header(story: &Story, cards: usize) -> Picture {
    let mut header = Picture::filled(ImageSize::new(WIDTH - 2 * GAP, 3 * LINE + 8), PAPER);
    draw::text(&mut header, [0.0, 0.0], &story.title, TEXT + 4.0, INK);
    let mut summary = story.summary();
    if cards < story.explanation.fates.len() {
        summary += &format!(". Close-ups are shown for {cards}.");
    }
    draw::text(&mut header, [0.0, (LINE + 6) as f32], &summary, TEXT, INK);

    let mut key = vec![(TRUTH, "truth"), (LOST, "lost truth")];
    key.extend_from_slice(match story.contest() {
        Contest::Anchors => &[(WINNER, "cell and anchor that learn it"), (RIVAL, "other anchor")],
        Contest::Boxes if story.observed => {
            &[(WINNER, "cell and responsible box"), (RIVAL, "other box")]
        }
        Contest::Boxes => &[(WINNER, "cell that learns it")],
        Contest::Cells => {
            &[(WINNER, "cell that learns it, and its prediction"), (RIVAL, "learns another")]
        }
    });
    if story.shows_ignored() {
        key.push((IGNORED, "ignored prediction"));
    }
    let y = (2 * LINE + 8) as f32;
    let mut x = 0.0;
    for (color, meaning) in key {
        draw::fill(&mut header, Rect::new(x, y + 2.0, x + 12.0, y + 14.0), color, 1.0);
        draw::text(&mut header, [x + 18.0, y], meaning, TEXT, color);
        x += draw::text_width(meaning, TEXT) + 42.0;
    }
    header
}

/// A level's cells as its head places them. An anchor-free head's last ones may pass the input's edge.
fn grid_of(story: &Story, level: usize) -> Grid {
    let Level { head, grid } = &story.levels[level];
    let cell = head.cell(*grid);
    let length = |side: f32, cells: usize| (side * cells as f32).round() as u32;
    Grid {
        input: ImageSize::new(length(cell.width, grid.cols), length(cell.height, grid.rows)),
        ..*grid
    }
}

fn truth_color(fate: &Fate) -> [u8; 3] {
    if fate.is_lost() || fate.positives.is_empty() { LOST } else { TRUTH }
}

/// One level's grid and positive cells, with the truths that it suits best.
fn panel(story: &Story, level: usize, input: &Picture, size: ImageSize) -> Picture {
    let fates = &story.explanation.fates;
    let mut view = View::new(input, whole(input.size()), size);
    view.grid(grid_of(story, level));
    shade_cells(&mut view, story, level, fates.iter().flat_map(|fate| &fate.positives));
    for ignored in story.explanation.ignored.iter().filter(|ignored| ignored.level == level) {
        view.outline(ignored.rect, IGNORED, 1.0);
    }
    let mut boxes = Vec::new();
    for (index, fate) in fates.iter().enumerate() {
        if fate.main_slot().is_some_and(|slot| slot.level == level) {
            let rect = fate.truth.rect;
            let color = truth_color(fate);
            view.mark_center(rect, color);
            boxes.push(LabelledBox { rect: view.place(rect), label: index.to_string(), color });
        }
    }
    // Earlier boxes are drawn on top.
    boxes.sort_by_key(|each| each.color != LOST);
    draw::boxes(&mut view.picture, &boxes);

    let mut panel =
        Picture::filled(ImageSize::new(size.width.max(CARD_WIDTH), size.height + LINE), PAPER);
    draw::text(&mut panel, [0.0, 0.0], &story.level_title(level), TEXT, INK);
    paste(&mut panel, &view.picture, [0.0, LINE as f32]);
    panel
}

/// Shades each cell of `level` that holds one of `positives`, once.
fn shade_cells<'a>(
    view: &mut View,
    story: &Story,
    level: usize,
    positives: impl Iterator<Item = &'a Positive>,
) {
    let here = positives.filter(|positive| positive.level == level);
    let cells: std::collections::BTreeSet<_> = here.map(|it| (it.slot.row, it.slot.col)).collect();
    for (row, col) in cells {
        let cell = grid_of(story, level).cell_rect(row, col);
        view.fill(cell, WINNER, 0.35);
        view.outline(cell, WINNER, 1.0);
    }
}

/// A close-up of one truth on the level that suits it best, beside its numbers.
fn card(story: &Story, index: usize, input: &Picture) -> Picture {
    let fate = &story.explanation.fates[index];
    let level = fate.main_slot().map_or(0, |slot| slot.level);
    let lines = story.details(index, [level].into_iter());
    let top = GAP + LINE;
    let height = top + CLOSE_UP.max(lines.len() as u32 * LINE) + GAP;

    let mut card = Picture::filled(ImageSize::new(CARD_WIDTH, height), CARD);
    draw::text(&mut card, [GAP as f32, 8.0], &story.heading(index), TEXT, truth_color(fate));
    paste(&mut card, &close_up(story, index, level, input), [GAP as f32, top as f32]);
    for (row, (tone, line)) in (0..).zip(lines) {
        let color = match tone {
            Tone::Plain => INK,
            Tone::Winner => WINNER,
            Tone::Rival => RIVAL,
            Tone::Lost => LOST,
        };
        draw::text(
            &mut card,
            [(CLOSE_UP + 2 * GAP) as f32, (top + row * LINE) as f32],
            &line,
            TEXT,
            color,
        );
    }
    card
}

fn close_up(story: &Story, index: usize, level: usize, input: &Picture) -> Picture {
    let fates = &story.explanation.fates;
    let grid = grid_of(story, level);
    let fate = &fates[index];
    let candidates = || fate.candidates.iter().filter(|candidate| candidate.level == level);
    let (row, col) = grid.cell_at(fate.truth.rect.center());
    let around = fate.truth.rect.enclosing(grid.cell_rect(row, col));
    // An anchor far larger than the truth would leave the truth a speck, so it is cut off.
    let longer = |rect: Rect| rect.size().width.max(rect.size().height);
    let all = candidates().fold(around, |all, candidate| all.enclosing(candidate.rect));
    let side = 1.2 * longer(all).min(2.0 * longer(around));

    let region = Rect::from_center(around.center(), Size::new(side, side));
    let mut view = View::new(input, region, ImageSize::square(CLOSE_UP));
    view.grid(grid);
    shade_cells(&mut view, story, level, fate.positives.iter().chain(&fate.lost_to));
    for rival in candidates().filter(|candidate| candidate.learns != Some(index)) {
        view.outline(rival.rect, RIVAL, 1.0);
    }
    for winner in candidates().filter(|candidate| candidate.learns == Some(index)) {
        view.outline(winner.rect, WINNER, if is_outdone(fate, winner) { 1.0 } else { 2.0 });
    }
    for shown in fate.lost_to.iter().map(|taker| &fates[taker.truth]).chain([fate]) {
        view.outline(shown.truth.rect, truth_color(shown), 2.0);
        view.mark_center(shown.truth.rect, truth_color(shown));
    }
    view.picture
}
