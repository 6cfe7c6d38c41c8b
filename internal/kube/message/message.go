// Package message turns what the scheduler, the kubelet, runtimes, network
// plugins, volume drivers, registries and admission say into typed facts. No
// other package matches message text. A new wording is one row of a table.
package message

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// Sign tells apart the messages of one cause where a rule treats them differently.
type Sign string

// Fact is what one message says. Fields that it does not mention are empty.
type Fact struct {
	// Cause is empty if the message shows no fault.
	Cause cause.Code
	Sign  Sign
	// Means explains the message as a clause: "the registry's name does not resolve".
	Means string
	// Remedy is what usually fixes it, as a clause in the imperative.
	Remedy string
	// risk is that of following the remedy. It is empty for a safe one.
	risk finding.Risk
	// NoEdit is true if the remedy is not a change to the workload's spec.
	NoEdit bool
	// actor is who sent or refused an eviction.
	actor string

	// Kind, Namespace and Name identify the object that the message blames, and Key a part of it.
	Kind, Namespace, Name, Key string
	Container                  string
	Image                      string
	// Volume is a pod's name for a volume, or a PersistentVolume's.
	Volume string
	// Driver is a CSI driver, a provisioner or a network plugin.
	Driver   string
	Resource string
	Node     string
	// Detail is the part worth quoting.
	Detail string
}

// Risk is that of following the Remedy, apart from any restart that editing a pod template causes.
func (f Fact) Risk() finding.Risk { return cmp.Or(f.risk, finding.Safe) }

// row is one wording. Only the pattern is required.
type row struct {
	// pattern is a regular expression. A named group fills the Fact's field of that name: (?P<image>\S+).
	pattern string
	cause   cause.Code
	sign    Sign
	// means and remedy are shown to the user, with $image replaced by what that group matched.
	means, remedy string
	// risk must be set if the remedy restarts something or can lose data.
	risk finding.Risk
	// noEdit marks a remedy that is not a change to the workload's spec, in tables whose other remedies are.
	noEdit bool
	// actor is who sends or refuses an eviction, in the tables that are about those.
	actor string
	// name is the Fact's Name where the wording implies one without spelling it out.
	name string
}

// table is a list of wordings of which the first match counts. Each pattern
// ignores letter case and lets a dot match a line break. It is compiled, and
// run, only for a text that has one of its cues.
type table struct {
	rows     []row
	compiled []func() *regexp.Regexp
	cues     []func() []string
}

// tables are all that there are.
var tables []*table

func newTable(rows ...row) *table {
	t := &table{rows: rows}
	tables = append(tables, t)
	for _, r := range rows {
		t.compiled = append(t.compiled, lazy(r.pattern))
		t.cues = append(t.cues, sync.OnceValue(func() []string { return cues(r.pattern) }))
	}
	return t
}

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?is)" + pattern) })
}

// cued is true if a text, in lower case, may match a row.
func (t *table) cued(row int, lower string) bool {
	return slices.ContainsFunc(t.cues[row](), func(cue string) bool { return strings.Contains(lower, cue) })
}

// read fills fact from the first row that matches, and returns that row's position or -1.
func (t *table) read(text string, fact *Fact) int {
	lower := strings.ToLower(text)
	for i, r := range t.rows {
		if !t.cued(i, lower) {
			continue
		}
		expression := t.compiled[i]()
		match := expression.FindStringSubmatchIndex(text)
		if match == nil {
			continue
		}
		capture(expression, text, match, fact)
		fact.Cause = r.cause
		fact.Sign = r.sign
		fact.risk = r.risk
		fact.NoEdit = r.noEdit
		fact.actor = r.actor
		fact.Name = cmp.Or(r.name, fact.Name)
		fact.Means = string(expression.ExpandString(nil, r.means, text, match))
		fact.Remedy = string(expression.ExpandString(nil, r.remedy, text, match))
		return i
	}
	return -1
}

// find returns the fact of the first row that matches.
func (t *table) find(text string) (Fact, bool) {
	var fact Fact
	found := t.read(text, &fact) >= 0
	return fact, found
}

// factOf is find for a caller that takes an empty Fact for no match.
func (t *table) factOf(text string) Fact {
	fact, _ := t.find(text)
	return fact
}

func capture(expression *regexp.Regexp, text string, match []int, fact *Fact) {
	for i, group := range expression.SubexpNames() {
		if field := fact.field(group); field != nil && match[2*i] >= 0 {
			*field = strings.TrimSpace(text[match[2*i]:match[2*i+1]])
		}
	}
}

func (f *Fact) field(group string) *string {
	switch group {
	case "kind":
		return &f.Kind
	case "namespace":
		return &f.Namespace
	case "name":
		return &f.Name
	case "key":
		return &f.Key
	case "container":
		return &f.Container
	case "image":
		return &f.Image
	case "volume":
		return &f.Volume
	case "driver":
		return &f.Driver
	case "resource":
		return &f.Resource
	case "node":
		return &f.Node
	case "detail":
		return &f.Detail
	}
	return nil
}

// classify reads the names that a message mentions from one table and its meaning from another.
func classify(text string, subjects, meanings *table, otherwise cause.Code) Fact {
	text = normal(text)
	fact := Fact{Detail: Innermost(text)}
	if subjects != nil {
		subjects.read(text, &fact)
	}
	if meanings.read(text, &fact) < 0 {
		fact.Cause = otherwise
	}
	return fact
}

var escapedQuote = lazy(`\\+"`)

// normal undoes what passing through logs and the event recorder does to a message.
func normal(text string) string {
	text = strings.TrimPrefix(strings.TrimSpace(text), "(combined from similar events): ")
	if strings.Contains(text, `\"`) {
		text = escapedQuote().ReplaceAllString(text, `"`)
	}
	return text
}

// wrappers are the layers that components put around an error on its way up, and that say nothing of its reason.
var wrappers = newTable(
	row{pattern: `rpc error: code = \w+ desc = `},
	row{pattern: `^Error(?: creating)?: `},
	row{pattern: `Error response from daemon: `},
	row{pattern: `failed (?:to )?create pod sandbox: `},
	row{pattern: `for sandbox "\w+": `},
	row{pattern: `failed to (?:set up|teardown) pod "[^"]*" network: `},
	row{pattern: `CNI request failed with status \d+: '?(?:\[[^\]]*\] )*`},
	row{pattern: `failed to (?:pull and unpack|pull|resolve) (?:image|reference) "[^"]*": `},
	row{pattern: `Back-off pulling image "[^"]*": (?:ErrImagePull: )?`},
	row{pattern: `failed to do request: `},
	row{pattern: `unable to start container process: (?:error during container init: )?`},
	row{pattern: `starting container process caused:? `},
	row{pattern: `OCI runtime (?:create|start) failed: (?:runc create failed: )?`},
	row{pattern: `failed for volume "[^"]*" ?: `},
	row{pattern: `\(UID: "[^"]*"\) : `},
	row{pattern: `failed to provision volume with StorageClass "[^"]*": `},
	row{pattern: `Cannot bind to requested volume "[^"]*": `},
	row{pattern: `Output: `},
	row{pattern: `with \w+(?:Error|Pull|BackOff): "`},
)

// Innermost strips the wrapping from an error, leaving its reason.
func Innermost(text string) string {
	text = normal(text)
	if inner := strings.TrimSpace(text[wrappers.endOfLast(text):]); inner != "" {
		text = inner
	}
	// The second is the end of a quote that a wrapper opened.
	return strings.TrimSuffix(strings.TrimSuffix(text, ": unknown"), " '")
}

// endOfLast returns where the wording ends that begins last in the text, or 0.
func (t *table) endOfLast(text string) (end int) {
	lower, start := strings.ToLower(text), -1
	for i := range t.rows {
		if !t.cued(i, lower) {
			continue
		}
		for _, match := range t.compiled[i]().FindAllStringIndex(text, -1) {
			if match[0] > start {
				start, end = match[0], match[1]
			}
		}
	}
	return end
}

// configKind spells "configmap" or "secrets" as the API does.
func configKind(word string) string {
	if strings.HasPrefix(strings.ToLower(word), "secret") {
		return "Secret"
	}
	return "ConfigMap"
}
