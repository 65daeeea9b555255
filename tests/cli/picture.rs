//! Draws `docs/dashboard.svg` from a real run with the demo harness: `cargo test --test cli picture -- --ignored`.

use std::fmt::Write;

use crate::support::*;

const ROWS: u16 = 23;
const COLUMNS: u16 = 100;

/// A cell's size, and the space around the screen.
const WIDTH: f32 = 8.4;
const HEIGHT: f32 = 18.0;
const MARGIN: f32 = 16.0;

/// The picture brings its own background, so that it reads the same on a light page and a dark one.
const BACKGROUND: &str = "#161b22";
const FOREGROUND: &str = "#e6edf3";
const FAINT: &str = "#8b949e";
const PALETTE: [&str; 7] = [FAINT, "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd"];

#[test]
#[ignore = "rewrites docs/dashboard.svg"]
fn draw_the_dashboard() {
    let world = World::configured("wake_delay = '1h'");
    for (line, task, code) in [
        ("new lead -m demo", "split the paging work", 0),
        ("harvest lead", "--wait", 0),
        ("--from lead new api -m demo", "add paging to /orders", 0),
        ("--from lead new db -m demo", "which index should paging use?", 0),
        ("--from lead new docs -m demo", "document paging", 0),
        ("new check --review -m demo", "review the paging design", 0),
        ("harvest api docs check", "--wait", 0),
        ("harvest db", "--wait", 5),
        ("send api", "run `cargo test orders`", 5),
        ("send api --no-wait", "then update the changelog", 0),
    ] {
        world.run(&line.split(' ').chain([task]).collect::<Vec<_>>()).exits(code);
    }
    let mut outer = Outer::run(&mut world.command(&["top"]), ROWS, COLUMNS);
    outer.shows("5 sessions").types("\t").shows("api asks").shows("blocked 4s");
    world.run(&["new", "ui", "-m", "demo", "add a pager, slowly"]).exits(0);
    outer.shows("1 running").shows("blocked 5s");
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dashboard.svg"), svg(outer.screen.screen())).unwrap();
}

fn svg(screen: &vt100::Screen) -> String {
    let (width, height) = (f32::from(COLUMNS) * WIDTH + 2.0 * MARGIN, f32::from(ROWS) * HEIGHT + 2.0 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width:.0} {height}' width='{width:.0}' role='img' \
         font-family='ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace' font-size='14'>\n\
         <title>The lanemux dashboard: a tree of sessions, and one that asks for permission</title>\n\
         <rect width='100%' height='100%' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..ROWS {
        let cells: Vec<_> = (0..COLUMNS).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        let y = MARGIN + f32::from(row) * HEIGHT;
        let x = |column: u16| MARGIN + f32::from(column) * WIDTH;
        for run in cells.chunk_by(|a, b| a.1.inverse() == b.1.inverse()).filter(|run| run[0].1.inverse()) {
            let (x, width) = (x(run[0].0), run.len() as f32 * WIDTH);
            writeln!(svg, "<rect x='{x:.1}' y='{y}' width='{width:.1}' height='{HEIGHT}' fill='{FOREGROUND}'/>")
                .unwrap();
        }
        // Each word is placed and sized, so that the columns line up in whatever font the reader has.
        let look = |cell: &vt100::Cell| (cell.contents().trim().is_empty(), colour(cell), cell.bold());
        for word in cells.chunk_by(|a, b| look(a.1) == look(b.1)).flat_map(|word| word.chunks(16)) {
            let ((false, fill, is_bold), x) = (look(word[0].1), x(word[0].0)) else { continue };
            let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
            let (text, length) = (text.replace('&', "&amp;").replace('<', "&lt;"), word.len() as f32 * WIDTH);
            let (weight, y) = (if is_bold { " font-weight='bold'" } else { "" }, y + 14.0);
            write!(svg, "<text x='{x:.1}' y='{y}' textLength='{length:.1}' fill='{fill}'{weight}>{text}</text>")
                .unwrap();
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

fn colour(cell: &vt100::Cell) -> &'static str {
    match cell.fgcolor() {
        _ if cell.inverse() => BACKGROUND,
        vt100::Color::Idx(index) => PALETTE[usize::from(index)],
        _ if cell.dim() => FAINT,
        _ => FOREGROUND,
    }
}
