package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

// catalogue is the JSON form of the list of causes.
type catalogue struct {
	APIVersion string        `json:"apiVersion"`
	Causes     []cause.Entry `json:"causes"`
}

// WriteCauses writes entries of the catalogue, by stage.
func WriteCauses(w io.Writer, entries []cause.Entry, o Options) error {
	if o.Format == JSON || o.Format == YAML {
		return Encode(w, catalogue{finding.APIVersion, entries}, o.Format)
	}
	p, d := &page{width: o.Width, colour: o.Colour}, &document{}
	d.block("# Cause codes")
	d.WriteString("A finding names one root cause with one of these codes. A code is never renamed and never changes its meaning.\n")
	d.WriteString("It names the cause, not the symptom: a mount timeout on a volume that another node holds is `VolumeMultiAttach`.\n")
	for len(entries) > 0 {
		stage := entries[0].Stage
		n := len(entries)
		if i := slices.IndexFunc(entries, func(e cause.Entry) bool { return e.Stage != stage }); i >= 0 {
			n = i
		}
		title := fmt.Sprintf("%s: %s", stage, stage.Meaning())
		if p.Len() > 0 {
			p.line()
		}
		p.line(p.paint(bold, title))
		d.printf("\n## %s\n\n| Code | Meaning |\n| --- | --- |\n", title)
		rows := make([][2]string, n)
		for i, e := range entries[:n] {
			rows[i] = [2]string{string(e.Code), e.Meaning}
			d.printf("| `%s` | %s |\n", e.Code, e.Meaning)
		}
		p.table("  ", rows)
		entries = entries[n:]
	}
	out := p.String()
	if o.Format == Markdown {
		out = d.String()
	}
	_, err := io.WriteString(w, out)
	return err
}
