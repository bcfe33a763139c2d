//! The manual's links. Its code is among the doc tests.

use std::path::Path;

fn has_heading(text: &str, anchor: &str) -> bool {
    let slug = |title: &str| title.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    let titles = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    titles.map(slug).any(|it| it.replace(' ', "-") == anchor)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file());
    let mut count = 0;
    let mut broken = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose = text.split("```").step_by(2);
        let links = prose.flat_map(|it| it.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.is_file()
                || !(anchor.is_empty() || has_heading(&std::fs::read_to_string(target).unwrap(), anchor))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
            count += 1;
        }
    }
    assert!(broken.is_empty() && count > 100, "{broken:#?}");
}

#[test]
fn the_steps_of_the_tutorial_are_its_example() {
    let read = |path| std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let tutorial = read("docs/tutorial.md");
    let steps: Vec<_> = tutorial.split("```").filter_map(|block| block.strip_prefix("rust\n")).collect();
    assert_eq!(steps.join("\n"), read("examples/window.rs").split_once("\n\n").unwrap().1);
}
