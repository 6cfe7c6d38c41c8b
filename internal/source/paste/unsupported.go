package paste

import (
	"cmp"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// noteUnsupportedDescription records a described object whose kind no rule diagnoses, or whose kind the text does not show.
func (s *scanner) noteUnsupportedDescription(d *description) {
	kind := d.kind()
	name := cmp.Or(d.top.get("Name"), d.command.nameOf(kind))
	if d.addOn != nil || name == "" || !snapshot.IsUnsupportedKind(kind) {
		return
	}
	lines := s.lines[d.order-s.order-1 : min(s.at, len(s.lines))]
	conditions, phases := describedStatus(lines)
	tabled, _ := d.conditions("Conditions")
	for _, c := range tabled {
		conditions = append(conditions, snapshot.Condition{Type: c.Type, Status: string(c.Status), Reason: c.Reason})
	}
	ref := finding.Ref{Kind: kind, Namespace: cmp.Or(d.top.get("Namespace"), d.command.namespace), Name: name}
	s.unsupported = append(s.unsupported, snapshot.Unsupported{Ref: ref, SingledOut: true, Health: snapshot.HealthOf(conditions, phases...)})
}

// describedStatus reads the status of a custom resource. kubectl sorts its keys, so a condition's Type follows its Status.
func describedStatus(lines []line) (conditions []snapshot.Condition, phases []string) {
	var condition snapshot.Condition
	inStatus := false
	for _, l := range lines {
		key, value, _ := cutField(l.Text)
		switch {
		case l.Text == "Status:":
			inStatus = true
		case !inStatus:
		case key == "Status" && isConditionStatus(value):
			condition.Status = value
		case key == "Type" && condition.Status != "":
			condition.Type = value
			conditions, condition = append(conditions, condition), snapshot.Condition{}
		case key == "Status", key == "Phase", key == "State":
			phases = append(phases, value)
		}
	}
	return conditions, phases
}

func isConditionStatus(text string) bool {
	return text == "True" || text == "False" || text == "Unknown"
}

var cellGap = pattern(`\s{2,}`)

// noteUnsupportedRow records a row of a kind that no rule diagnoses. It is false if the line is no such row.
func (s *scanner) noteUnsupportedRow(l line) bool {
	columns := s.table.columns
	texts := cellGap().Split(l.Text, -1)
	if len(texts) == 1 && !isProse(l.Text) && !s.lines[s.at-1].Blank() {
		texts = strings.Fields(l.Text)
	}
	row := cells{}
	for i, text := range texts[:min(len(texts), len(columns))] {
		row[columns[i]] = text
	}
	kind, name := s.table.kind, row["NAME"]
	if prefix, bare, qualified := strings.Cut(name, "/"); qualified {
		kind, name = cmp.Or(kindCalled(prefix), prefix), bare
	} else if kind == "Pod" && (isConditionStatus(row["READY"]) || isConditionStatus(row["STATUS"])) {
		// The columns were a custom resource's, which has a condition's status where a pod has a count.
		kind = ""
	}
	if len(texts) < 2 || !isName(name) || !snapshot.IsUnsupportedKind(kind) {
		return false
	}
	health := healthOfRow(row, len(texts) < len(columns))
	// Columns alone may be those of another tool, or a choice of a pod's fields.
	if kind == "" && (health.State <= snapshot.Fine || podStatus(row["STATUS"]+row["PHASE"])) {
		return false
	}
	ref := finding.Ref{Kind: kind, Namespace: cmp.Or(row["NAMESPACE"], s.command.namespace), Name: name}
	s.unsupported = append(s.unsupported, snapshot.Unsupported{Ref: ref, SingledOut: slices.Contains(s.command.names, name), Health: health})
	return true
}

// healthOfRow reads the cells in which printers say how an object is doing. After an empty cell, those of a short row are under the wrong column.
func healthOfRow(row cells, short bool) snapshot.Health {
	switch {
	case row["EXTERNAL-IP"] == "<pending>", short && row["HOSTS"] != "" && row["ADDRESS"] != "":
		return snapshot.Health{State: snapshot.Doubtful, Sign: snapshot.NoAddress}
	case strings.Contains(row["TARGETS"], "<unknown>"):
		return snapshot.Health{State: snapshot.Failing, Sign: "its metrics are unknown"}
	}
	var conditions []snapshot.Condition
	for _, column := range []string{"READY", "SYNCED", "HEALTHY", "AVAILABLE", "ACCEPTED", "PROGRAMMED", "DEGRADED"} {
		if isConditionStatus(row[column]) {
			conditions = append(conditions, snapshot.Condition{Type: column[:1] + strings.ToLower(column[1:]), Status: row[column]})
		}
	}
	if len(conditions) > 0 {
		return snapshot.HealthOf(conditions)
	}
	return snapshot.HealthOf(nil, row["STATUS"], row["PHASE"], row["STATE"], row["HEALTH"], row["SYNC"])
}
