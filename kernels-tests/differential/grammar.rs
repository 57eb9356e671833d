//! Writes a random kernel by the rules in `grammar.txt`.
//!
//! A line with no indent names a symbol. Each rule under it is `WEIGHT FLAGS | TEXT`, and applies where all its flags
//! are set, or clear if written `!flag`. A symbol with a capital keeps one rule for the whole kernel. In the text:
//!
//! | Notation | Becomes |
//! |---|---|
//! | `$symbol` | One of the symbol's rules |
//! | `$symbol<+on -off other=text>` | The same with flags changed, and `$other` standing for that text |
//! | `` `a b c` `` | One of these words |
//! | `@name` | A fresh name, the same throughout the rule |
//! | `@name=symbol` | As `$symbol`, and `@name` repeats it |

use std::collections::HashMap;
use std::sync::LazyLock;

use fastrand::Rng;

/// Each kernel has only some features, so that those it has meet often: their flags, and chances in a hundred.
const FEATURES: [(&str, u32); 18] = [
    ("groups", 25),
    ("barriers", 30),
    ("sub_groups", 12),
    ("collectives", 7),
    ("atomics", 15),
    ("histogram", 6),
    ("records", 25),
    ("maths", 15),
    ("arrays", 25),
    ("structs", 15),
    ("calls", 12),
    ("jumps", 30),
    ("return", 30),
    ("loops", 75),
    ("wides", 25),
    ("reals", 30),
    ("vectors", 20),
    ("wild", 15),
];

pub struct Generated {
    pub source: String,
    pub dimensions: usize,
    /// Whether it works with any global offset.
    pub takes_far_offsets: bool,
}

struct Rule {
    weight: u32,
    flags: Vec<&'static str>,
    text: String,
}

static GRAMMAR: LazyLock<HashMap<&str, Vec<Rule>>> = LazyLock::new(|| {
    let (mut grammar, mut symbols) = (HashMap::<_, Vec<Rule>>::new(), "");
    for line in include_str!("grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if !line.starts_with(' ') {
            symbols = line;
            continue;
        }
        for symbol in symbols.split(' ') {
            let rules = grammar.entry(symbol).or_default();
            if line.starts_with("    ") {
                rules.last_mut().unwrap().text += &format!(" {}", line.trim());
                continue;
            }
            let (head, text) = line.split_once('|').unwrap();
            let mut words = head.split_whitespace();
            let weight = words.next().unwrap().parse().unwrap();
            rules.push(Rule { weight, flags: words.collect(), text: text.trim().into() });
        }
    }
    grammar
});

#[derive(Clone)]
struct Scope {
    flags: Vec<&'static str>,
    bindings: Vec<(&'static str, String)>,
    /// How many more rules with the flag `deep` may be applied within one another.
    deep: u32,
    /// The same for the flag `nested`.
    nested: u32,
}

struct Writer {
    rng: Rng,
    kept_rules: HashMap<&'static str, &'static Rule>,
    names: u32,
    /// How many more rules with the flag `nested` may be applied in all.
    fuel: u32,
}

pub fn generate(rng: &mut Rng) -> Generated {
    let (dimensions, takes_far_offsets) = ([1, 1, 1, 2, 2, 3][rng.usize(..6)], rng.u32(..8) == 0);
    let mut flags = vec!["varying", "together", "tile", "variables", ["1d", "2d", "3d"][dimensions - 1]];
    flags.extend(FEATURES.iter().filter(|&&(_, chance)| rng.u32(..100) < chance).map(|&(flag, _)| flag));
    flags.extend(takes_far_offsets.then_some("far"));
    for (feature, needed) in [("barriers", "groups"), ("calls", "helpers"), ("calls", "structs")] {
        flags.extend(flags.contains(&feature).then_some(needed));
    }
    // These need every work-item of their group.
    if flags.contains(&"sub_groups") || flags.contains(&"collectives") {
        flags.retain(|&flag| flag != "return");
    }
    let scope = Scope { flags, bindings: Vec::new(), deep: rng.u32(..3), nested: rng.u32(1..5) };
    let mut writer = Writer { fuel: rng.u32(..12), rng: rng.fork(), kept_rules: HashMap::new(), names: 0 };
    Generated { source: lay_out(&writer.symbol("program", &scope)), dimensions, takes_far_offsets }
}

/// Splits off the name that a text starts with.
fn take_name(text: &mut &'static str) -> &'static str {
    let name;
    (name, *text) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    name
}

fn take_until(text: &mut &'static str, end: char) -> &'static str {
    let taken;
    (taken, *text) = text.split_once(end).unwrap();
    taken
}

impl Writer {
    fn symbol(&mut self, symbol: &'static str, scope: &Scope) -> String {
        let bound: Vec<_> = scope.bindings.iter().filter(|(name, _)| *name == symbol).collect();
        if let Some((_, text)) = self.rng.choice(bound) {
            return text.clone();
        }
        let rule = self.kept_rules.get(symbol).copied().unwrap_or_else(|| self.choose(symbol, scope));
        if symbol.starts_with(char::is_uppercase) {
            self.kept_rules.insert(symbol, rule);
        }
        let [deep, nested] = ["deep", "nested"].map(|flag| u32::from(rule.flags.contains(&flag)));
        self.fuel -= nested;
        self.text(&rule.text, &Scope { deep: scope.deep - deep, nested: scope.nested - nested, ..scope.clone() })
    }

    fn choose(&mut self, symbol: &str, scope: &Scope) -> &'static Rule {
        let is_set = |flag: &str| match flag {
            "deep" => scope.deep > 0,
            "nested" => scope.nested > 0 && self.fuel > 0,
            _ => scope.flags.contains(&flag) || scope.bindings.iter().any(|(name, _)| *name == flag),
        };
        let holds = |flag: &&str| flag.strip_prefix('!').map_or_else(|| is_set(flag), |flag| !is_set(flag));
        let rules = GRAMMAR.get(symbol).unwrap_or_else(|| panic!("the grammar has no '{symbol}'"));
        let applicable = rules.iter().filter(|rule| rule.flags.iter().all(holds));
        let lots: Vec<&Rule> = applicable.flat_map(|rule| std::iter::repeat_n(rule, rule.weight as usize)).collect();
        self.rng.choice(lots).unwrap_or_else(|| panic!("no rule of '{symbol}' applies"))
    }

    fn text(&mut self, mut rest: &'static str, scope: &Scope) -> String {
        let (mut text, mut names) = (String::new(), HashMap::new());
        while let Some(at) = rest.find(['$', '@', '`']) {
            let mark = rest.as_bytes()[at];
            text += &rest[..at];
            rest = &rest[at + 1..];
            text += &match mark {
                b'`' => self.rng.choice(take_until(&mut rest, '`').split(' ').collect::<Vec<_>>()).unwrap().into(),
                b'@' => {
                    let name = take_name(&mut rest);
                    if let Some(after) = rest.strip_prefix('=') {
                        rest = after;
                        names.insert(name, self.symbol(take_name(&mut rest), scope));
                    }
                    self.name(name, &mut names)
                }
                _ => {
                    let (symbol, mut inner) = (take_name(&mut rest), scope.clone());
                    if rest.starts_with('<') {
                        for change in take_until(&mut rest, '>')[1..].split(' ') {
                            self.change(&mut inner, change, &mut names);
                        }
                    }
                    self.symbol(symbol, &inner)
                }
            };
        }
        text + rest
    }

    fn name(&mut self, name: &'static str, names: &mut HashMap<&str, String>) -> String {
        let fresh = || {
            self.names += 1;
            format!("{name}_{}", self.names)
        };
        names.entry(name).or_insert_with(fresh).clone()
    }

    fn change(&mut self, scope: &mut Scope, change: &'static str, names: &mut HashMap<&str, String>) {
        match (change.split_at(1), change.split_once('=')) {
            (_, Some((symbol, text))) => {
                let text = text.strip_prefix('@').map_or(text.into(), |name| self.name(name, names));
                scope.bindings.push((symbol, text));
            }
            (("+", flag), _) => scope.flags.push(flag),
            ((_, "deep"), _) => scope.deep = 0,
            ((_, "nested"), _) => scope.nested = 0,
            ((_, flag), _) => {
                scope.flags.retain(|&other| other != flag);
                scope.bindings.retain(|&(other, _)| other != flag);
            }
        }
    }
}

/// Puts each statement, and each brace of a block, on a line of its own.
fn lay_out(text: &str) -> String {
    let (mut lines, mut line, mut depth, mut open) = (String::new(), String::new(), 0, 0);
    for c in text.chars() {
        let is_block = open == 0 && !line.ends_with("= ");
        match c {
            '{' | '}' if is_block => {}
            '(' | '{' => open += 1,
            ')' | '}' => open -= 1,
            _ => {}
        }
        line.push(c);
        if is_block && matches!(c, '{' | '}' | ';') {
            depth -= usize::from(c == '}');
            lines += &format!("{}{}\n", "    ".repeat(depth), std::mem::take(&mut line).trim());
            depth += usize::from(c == '{');
        }
    }
    lines
}
