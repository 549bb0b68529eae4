//! The text of `/metrics`, from registries that may hold metrics of the same name.

use prometheus_client::encoding::text::encode_registry;
use prometheus_client::registry::Registry;

/// OpenMetrics wants a metric described once, with all its samples together. The encoder does that
/// only within one registry, and each dictionary has its own.
pub(super) fn render<'a>(registries: impl Iterator<Item = &'a Registry>) -> String {
    let mut text = String::new();
    for registry in registries {
        encode_registry(&mut text, registry).expect("a string takes any text");
    }

    // The lines of each metric. The first is its help, which holds its name.
    let mut metrics: Vec<Vec<&str>> = Vec::new();
    let mut current = 0;
    for line in text.split_inclusive('\n') {
        if line.starts_with("# HELP ") {
            current = metrics.iter().position(|lines| lines[0] == line).unwrap_or(metrics.len());
            if current == metrics.len() {
                metrics.push(Vec::new());
            }
        }
        if !(line.starts_with('#') && metrics[current].contains(&line)) {
            metrics[current].push(line);
        }
    }
    metrics.concat().concat() + "# EOF\n"
}
