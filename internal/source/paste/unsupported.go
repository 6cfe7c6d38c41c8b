package paste

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// This file reads objects of kinds that no rule diagnoses, only far enough to tell whether their own status looks bad.
// A text with such an object in it must not be called clear.

// noteUnsupportedDescription records a described object whose kind no rule diagnoses, or whose kind the text does not show.
func (s *scanner) noteUnsupportedDescription(d *description) {
	kind := d.kind()
	name := cmp.Or(d.top.get("Name"), d.command.nameOf(kind))
	if d.addOn != nil || name == "" || !snapshot.IsUnsupportedKind(kind) {
		return
	}
	conditions, phases := describedStatus(s.linesOf(d))
	tabled, _ := d.conditions("Conditions")
	for _, c := range tabled {
		conditions = append(conditions, snapshot.Condition{Type: c.Type, Status: string(c.Status), Reason: c.Reason})
	}
	s.unsupported = append(s.unsupported, snapshot.Unsupported{
		Ref:        finding.Ref{Kind: kind, Namespace: cmp.Or(d.top.get("Namespace"), d.command.namespace), Name: name},
		SingledOut: true,
		Health:     snapshot.HealthOf(conditions, phases...),
	})
}

// linesOf returns the lines of a description that ends here.
func (s *scanner) linesOf(d *description) []line {
	return s.lines[s.indexOf(d.place):min(s.at, len(s.lines))]
}

// describedStatus reads the status of a custom resource. kubectl sorts its keys, so a condition's Type follows its Status.
func describedStatus(lines []line) (conditions []snapshot.Condition, phases []string) {
	start := slices.IndexFunc(lines, func(l line) bool { return l.Text == "Status:" })
	if start < 0 {
		return nil, nil
	}
	var status string
	for _, l := range lines[start+1:] {
		switch key, value, _ := cutField(l.Text); {
		case key == "Status" && isConditionStatus(value):
			status = value
		case key == "Type" && status != "":
			conditions = append(conditions, snapshot.Condition{Type: value, Status: status})
			status = ""
		case key == "Status", key == "Phase", key == "State":
			phases = append(phases, value)
		}
	}
	return conditions, phases
}

func isConditionStatus(text string) bool {
	return text == "True" || text == "False" || text == "Unknown"
}

// noteUnsupportedRow records a row of a kind that no rule diagnoses. It is false if the line is no such row.
func (s *scanner) noteUnsupportedRow(l line) bool {
	// Most tables are of a supported kind, and only a name such as service/web could say otherwise.
	kind := s.table.kind
	if kind != "Pod" && !snapshot.IsUnsupportedKind(kind) && !strings.Contains(l.Text, "/") {
		return false
	}
	row, trusted := s.cutRow(l)
	name := row["NAME"]
	if prefix, bare, qualified := strings.Cut(name, "/"); qualified {
		kind, name = cmp.Or(kindCalled(prefix), prefix), bare
	} else if kind == "Pod" && (isConditionStatus(row["READY"]) || isConditionStatus(row["STATUS"])) {
		// The columns were a custom resource's, which has a condition's status where a pod has a count.
		kind = ""
	}
	if len(row) < 2 || !isName(name) || !snapshot.IsUnsupportedKind(kind) {
		return false
	}
	health := healthOfRow(row)
	if !trusted {
		health = healthOfShiftedRow(row, s.table.columns)
	}
	// Columns alone may be those of another tool, or a choice of a pod's fields.
	if kind == "" && (health.State <= snapshot.Fine || podstate.IsStatus(row["STATUS"]+row["PHASE"])) {
		return false
	}
	s.addUnsupported(kind, row["NAMESPACE"], name, health)
	return true
}

// noteFailingAddOnRow records a row that says it is failing, since the rules look at an add-on's object only for a pod that waits.
func (s *scanner) noteFailingAddOnRow(l line) {
	row, trusted := s.cutRow(l)
	// READY is the one column that does not stand for a normal wait in a queue.
	health := healthOfRow(cells{"READY": row["READY"]})
	// Karpenter gives a new machine this long to join.
	const timeToRegister = 15 * time.Minute
	age, _ := parseSpan(row["AGE"])
	if trusted && health.State == snapshot.Failing && age > timeToRegister {
		s.addUnsupported(addOnOfTable(s.table).Name, row["NAMESPACE"], path.Base(row["NAME"]), health)
	}
}

// readHeadlessUnsupportedRow reads a failing row of an unsupported kind whose header a pipe has dropped.
func (s *scanner) readHeadlessUnsupportedRow(l line) string {
	c := s.command
	if !s.isUnsupportedOutput() {
		return ""
	}
	texts := columnGap().Split(l.Text, -1)
	if len(texts) == 1 && !isProse(l.Text) && !s.afterBlank() {
		texts = strings.Fields(l.Text)
	}
	var namespace string
	if c.allNamespaces {
		namespace, texts = texts[0], texts[1:]
	}
	if len(texts) < 2 || !isName(texts[0]) {
		return ""
	}
	s.addUnsupported(c.kind(), namespace, texts[0], healthOfLooseCells(texts[1:]))
	return asTableOf(c.kind())
}

// isUnsupportedOutput is true where a command for one unsupported kind prints with no header.
func (s *scanner) isUnsupportedOutput() bool {
	kind := s.command.kind()
	return kind != "" && snapshot.IsUnsupportedKind(kind) && s.isHeadlessOutput()
}

func (s *scanner) addUnsupported(kind, namespace, name string, health snapshot.Health) {
	s.unsupported = append(s.unsupported, snapshot.Unsupported{
		Ref:        finding.Ref{Kind: kind, Namespace: cmp.Or(namespace, s.command.namespace), Name: name},
		SingledOut: slices.Contains(s.command.names, name),
		Health:     health,
	})
}
