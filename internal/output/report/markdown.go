package report

import (
	"fmt"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// escaper keeps text from a cluster from becoming markup. The word joiner,
// which shows as nothing, keeps trackers from making mentions and links of it.
var escaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", `*`, `\*`, `_`, `\_`, `[`, `\[`, `]`, `\]`, `|`, `\|`, `~`, `\~`, `#`, `\#`, `$`, `\$`,
	`<`, `&lt;`, `>`, `&gt;`, `&`, `&amp;`, "\n", " ", "@", "@&#8288;", "://", ":&#8288;//", "www.", "www&#8288;.",
)

func escape(text string) string {
	text = escaper.Replace(text)
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") || strings.HasPrefix(text, "=") {
		return `\` + text
	}
	return text
}

type document struct{ strings.Builder }

func (d *document) block(format string, args ...any) { d.printf(format+"\n\n", args...) }

func (d *document) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(&d.Builder, format, args...)
}

// code writes a fence that is longer than any run of backticks in the lines.
func (d *document) code(indent, language string, lines []string) {
	body := strings.Join(lines, "\n")
	fence := "```"
	for strings.Contains(body, fence) {
		fence += "`"
	}
	d.block("%s", indent+strings.ReplaceAll(fence+language+"\n"+body+"\n"+fence, "\n", "\n"+indent))
}

func markdown(r *finding.Report, o Options) string {
	d := &document{}
	d.block("# whystuck")
	d.block("%s", escape(verdict(r)))
	for _, f := range r.Findings {
		d.finding(f)
	}
	d.drain(r.Drain)
	if len(r.Waiting) > 0 {
		d.block("## Not stuck yet")
		for _, w := range r.Waiting {
			d.printf("- %s: %s\n", escape(in(w.Context, w.Subject.String())), escape(wait(w)))
		}
		d.block("\n%s", asOf(r, o))
	}
	if len(r.Unchecked) > 0 {
		d.block("## Not checked")
		for _, line := range byReason(r.Unchecked) {
			d.printf("- %s\n", escape(line))
		}
	}
	return strings.TrimRight(d.String(), "\n") + "\n"
}

func (d *document) finding(f finding.Finding) {
	d.block("## %s: %s", escape(in(f.Context, f.Subject.String())), f.Cause)
	d.block("%s", facts(f))
	d.block("**%s**", escape(f.Summary))
	if f.Detail != "" {
		d.block("%s", escape(f.Detail))
	}
	if f.Loop != nil {
		d.loop(f.Loop)
	}
	if len(f.Nodes) > 0 {
		d.WriteString("| Nodes, closest to fitting first | Blockers |\n| --- | --- |\n")
		for _, group := range f.Nodes {
			d.printf("| %s | %s |\n", escape(phrase.List(group.Names, 5)), escape(blockers(group)))
		}
		d.WriteString("\n")
	}
	if len(f.Evidence) > 0 {
		d.block("### Evidence")
	}
	for _, e := range f.Evidence {
		d.block("- %s", escape(e.Source))
		d.code("  ", "text", []string{e.Text})
	}
	if len(f.Fixes) > 0 {
		d.block("### Fix")
	}
	for i, fix := range f.Fixes {
		lead := fmt.Sprintf("%d. ", i+1)
		d.block("%s%s", lead, escape(fix.Summary+marks(fix)))
		indent := strings.Repeat(" ", len(lead))
		if said := strings.Join(strings.Fields(outcome(fix)+" "+fix.Simulated+" "+fix.Note), " "); said != "" {
			d.block("%s%s", indent, escape(said))
		}
		if len(fix.Commands) > 0 {
			d.code(indent, "sh", fix.Commands)
		}
		if showsManifest(fix, i+1, false) {
			d.code(indent, "yaml", []string{strings.TrimSpace(fix.Manifest)})
		}
	}
	if len(f.Next) > 0 {
		d.block("### To confirm, run")
		d.code("", "sh", f.Next)
	}
}
