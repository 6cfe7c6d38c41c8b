package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func loopTitle(l *finding.Loop) string {
	title := "The loop: " + phrase.Count(l.Count, "time")
	if l.PeriodSeconds > 0 {
		title += ", about every " + phrase.Duration(time.Duration(l.PeriodSeconds)*time.Second)
	}
	return title
}

// loop draws the cycle, with a line from its last step back to its first.
func (p *page) loop(l *finding.Loop, indent string) {
	for i, step := range l.Steps {
		lead, hang, text := "│   ", "│   ", phrase.Capital(step.Actor+" "+step.Does)
		if i == 0 {
			lead = "┌─▶ "
		} else if i == len(l.Steps)-1 {
			lead, hang = "└── ", "    "
		}
		colour := plain
		if step.Break {
			text, colour = text+"   ◀ break it here", yellow
		}
		for _, line := range wrap(text, p.width-len(indent)-4) {
			p.line(indent, lead, p.paint(colour, line))
			lead = hang
		}
	}
}

func (d *document) loop(l *finding.Loop) {
	d.block("### %s", loopTitle(l))
	drawing := &page{}
	drawing.loop(l, "")
	d.code("", "text", []string{strings.TrimSpace(drawing.String())})
}

func fate(m finding.Move) string {
	switch m.Fate {
	case finding.Moves:
		return "→ " + m.To
	case finding.Stranded:
		return "is evicted, and its replacement does not get a node"
	case finding.Lost:
		return "is evicted, and not replaced"
	}
	return "stays: " + m.Why
}

func (p *page) drain(d *finding.Drain) {
	if d == nil || len(d.Pods) == 0 {
		return
	}
	p.line(p.paint(bold, "Where the pods would go"))
	rows := make([][2]string, len(d.Pods))
	for i, m := range d.Pods {
		rows[i] = [2]string{m.Pod, fate(m)}
	}
	p.table("  ", rows)
	p.line()
}

func (d *document) drain(drain *finding.Drain) {
	if drain == nil || len(drain.Pods) == 0 {
		return
	}
	d.block("## Where the pods would go")
	for _, m := range drain.Pods {
		d.printf("- %s %s\n", escape(m.Pod), escape(fate(m)))
	}
	d.WriteString("\n")
}

func drained(r *finding.Report) string {
	d := r.Drain
	onlySeemsToFinish := d.Finishes && d.Uncertain
	switch {
	case onlySeemsToFinish && r.Inconclusive:
		return fmt.Sprintf("Cannot tell whether the drain of %s would finish: not everything could be checked.", phrase.List(d.Nodes, 5))
	case onlySeemsToFinish:
		return drainOutcome(d) + " That holds only if what was not checked does not block it."
	}
	return drainOutcome(d)
}

func drainOutcome(d *finding.Drain) string {
	count := map[finding.Fate]int{}
	for _, m := range d.Pods {
		count[m.Fate]++
	}
	switch which := "The drain of " + phrase.List(d.Nodes, 5); {
	case d.Uncertain && !d.Finishes:
		return fmt.Sprintf("%s may not finish: %d of %s may stay.", which, count[finding.Stays], phrase.Count(len(d.Pods), "pod"))
	case !d.Finishes:
		return fmt.Sprintf("%s would not finish as the cluster is now: %d of %s would stay.", which, count[finding.Stays], phrase.Count(len(d.Pods), "pod"))
	case count[finding.Stranded] > 0:
		return fmt.Sprintf("%s would finish, and leave %d of %s without a node.", which, count[finding.Stranded], phrase.Count(len(d.Pods), "pod"))
	case count[finding.Lost] > 0:
		return fmt.Sprintf("%s would finish, and lose %d of %s.", which, count[finding.Lost], phrase.Count(len(d.Pods), "pod"))
	default:
		return fmt.Sprintf("%s would finish, and move %s.", which, phrase.Count(count[finding.Moves], "pod"))
	}
}
