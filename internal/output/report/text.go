package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

const (
	// Up to inFull findings are given in full, and up to inBrief in brief. Of more, the first are given in brief and the rest counted.
	inFull, inBrief, beforeTally = 3, 25, 10
	// nodeGroups and waits are how many of each are listed unless all are asked for.
	nodeGroups, waits = 8, 5
)

func text(r *finding.Report, o Options) string {
	p := &page{width: o.Width, colour: o.Colour}
	if p.width > 0 {
		p.width = max(p.width, 30)
	}
	full := o.Full || len(r.Findings) <= inFull
	shown := r.Findings
	if !full && len(shown) > inBrief {
		shown = shown[:beforeTally]
	}
	for _, f := range shown {
		p.heading(f)
		if full {
			p.body(f, o.Full)
		} else {
			p.brief(f)
		}
		p.line()
	}
	p.tally(r.Findings[len(shown):])
	p.drain(r.Drain)
	p.footer(r, o)
	if !full {
		p.paragraph("", dim, "Name one workload, or add --full, for the reasoning, the evidence and every fix.")
	}
	return p.String()
}

func (p *page) heading(f finding.Finding) {
	mark, colour := "✗", red
	if f.Severity == finding.Warning {
		mark, colour = "!", yellow
	}
	subject, code, rest := in(f.Context, f.Subject.String()), string(f.Cause), facts(f)
	if p.width == 0 || length(subject+code+rest)+8 <= p.width {
		p.line(p.paint(colour, mark), " ", p.paint(bold, subject), "   ", p.paint(colour, code), "   ", p.paint(dim, rest))
		return
	}
	p.paragraph("", bold, mark+" "+subject)
	p.paragraph("  ", colour, code)
	p.paragraph("  ", dim, rest)
}

func (p *page) brief(f finding.Finding) {
	p.paragraph("  ", plain, f.Summary)
	if len(f.Fixes) > 0 {
		p.paragraph("  Fix: ", plain, f.Fixes[0].Summary+marks(f.Fixes[0]))
		if f.Fixes[0].Verified {
			p.paragraph("       ", green, outcome(f.Fixes[0]))
		}
	}
}

func (p *page) section(title string) {
	p.line()
	p.line("  ", p.paint(bold, title))
}

func (p *page) body(f finding.Finding, everything bool) {
	p.line()
	p.paragraph("  ", bold, f.Summary)
	if f.Detail != "" {
		p.paragraph("  ", plain, f.Detail)
	}
	if f.Loop != nil {
		p.section(loopTitle(f.Loop))
		p.loop(f.Loop, "    ")
	}
	p.nodes(f.Nodes, everything)
	if len(f.Evidence) > 0 {
		p.section("Evidence")
		rows := make([][2]string, len(f.Evidence))
		for i, e := range f.Evidence {
			rows[i] = [2]string{e.Source, e.Text}
		}
		p.table("    ", rows)
	}
	if len(f.Fixes) > 0 {
		p.section("Fix")
	}
	firstVerified := slices.IndexFunc(f.Fixes, func(fix finding.Fix) bool { return fix.Verified })
	for i, fix := range f.Fixes {
		p.fix(i+1, fix, everything || i == firstVerified, everything)
	}
	next := slices.DeleteFunc(slices.Clone(f.Next), func(command string) bool {
		return slices.ContainsFunc(f.Fixes, func(fix finding.Fix) bool { return slices.Contains(fix.Commands, command) })
	})
	if len(next) > 0 {
		p.section("To confirm, run")
		p.commands("    ", next)
	}
}

func marks(fix finding.Fix) string {
	switch {
	case fix.Weakens:
		return " [removes a safeguard]"
	case fix.Risk == finding.Destructive:
		return " [destructive]"
	}
	return ""
}

// outcome says what a simulation of the fix showed, if there was one.
func outcome(fix finding.Fix) string {
	switch {
	case fix.Verified:
		return "✓ Verified by simulation. " + fix.Outcome
	case fix.Outcome != "":
		return "Not verified, because " + phrase.Lower(fix.Outcome)
	}
	return ""
}

// showsManifest is true if the YAML is worth its space: for the best fix, and where no command stands for it.
func showsManifest(fix finding.Fix, number int, everything bool) bool {
	switch {
	case fix.Manifest == "":
		return false
	case everything:
		return true
	case slices.Contains(fix.Actions, finding.AddNode):
		return false
	}
	return number == 1 || len(fix.Commands) == 0
}

// fix writes one fix. With explain, it also says what was simulated.
func (p *page) fix(number int, fix finding.Fix, explain, everything bool) {
	lead := fmt.Sprintf("    %d. ", number)
	indent := strings.Repeat(" ", len(lead))
	p.paragraph(lead, plain, fix.Summary+marks(fix))
	if fix.Verified {
		p.paragraph(indent, green, outcome(fix))
	} else if fix.Outcome != "" {
		p.paragraph(indent, dim, outcome(fix))
	}
	if explain && fix.Simulated != "" {
		p.paragraph(indent, dim, fix.Simulated)
	}
	p.commands(indent, fix.Commands)
	if fix.Note != "" {
		p.paragraph(indent, plain, fix.Note)
	}
	if showsManifest(fix, number, everything) {
		p.line(indent, "In the source:")
		for line := range strings.Lines(fix.Manifest) {
			p.line(indent, "  ", p.paint(dim, strings.TrimRight(line, "\n")))
		}
	}
}

// commands are never wrapped, so that they can be copied.
func (p *page) commands(indent string, commands []string) {
	for _, command := range commands {
		p.line(indent, p.paint(cyan, command))
	}
}

func (p *page) nodes(groups []finding.NodeGroup, everything bool) {
	if len(groups) == 0 {
		return
	}
	p.section("Nodes, closest to fitting first")
	var rows [][2]string
	further := 0
	for i, group := range groups {
		if i >= nodeGroups && !everything {
			further += len(group.Names)
			continue
		}
		rows = append(rows, [2]string{fmt.Sprintf("%-8s  %s", phrase.Count(len(group.Names), "node"), phrase.List(group.Names, 2)), blockers(group)})
	}
	if further > 0 {
		rows = append(rows, [2]string{phrase.Count(further, "node"), "further from fitting; --full lists them"})
	}
	p.table("    ", rows)
}

// tally counts findings by cause.
func (p *page) tally(findings []finding.Finding) {
	if len(findings) == 0 {
		return
	}
	var causes []cause.Code
	subjects := map[cause.Code][]string{}
	for _, f := range findings {
		if subjects[f.Cause] == nil {
			causes = append(causes, f.Cause)
		}
		subjects[f.Cause] = append(subjects[f.Cause], in(f.Context, f.Subject.String()))
	}
	p.line(p.paint(bold, fmt.Sprintf("%d more findings", len(findings))))
	rows := make([][2]string, len(causes))
	for i, code := range causes {
		rows[i] = [2]string{fmt.Sprintf("%4d %s", len(subjects[code]), code), phrase.List(subjects[code], 2)}
	}
	p.table("", rows)
	p.line()
}

func (p *page) footer(r *finding.Report, o Options) {
	if len(r.Waiting) > 0 {
		p.line(p.paint(bold, "Not stuck yet"))
		for i, w := range r.Waiting {
			if i == waits && !o.Full {
				p.line(fmt.Sprintf("  and %d more", len(r.Waiting)-i))
				break
			}
			p.paragraph("  ", plain, in(w.Context, w.Subject.String())+": "+wait(w))
		}
		if note := asOf(r, o); note != "" {
			p.paragraph("  ", dim, note)
		}
		p.line()
	}
	if len(r.Unchecked) > 0 {
		p.line(p.paint(bold, "Not checked"))
		for _, line := range byReason(r.Unchecked) {
			p.paragraph("  ", plain, line)
		}
		p.line()
	}
	if len(r.Findings)+len(unfinished(r)) == 0 && !r.Inconclusive {
		p.paragraph("", green, "✓ "+verdict(r))
	} else {
		p.paragraph("", plain, verdict(r))
	}
}
