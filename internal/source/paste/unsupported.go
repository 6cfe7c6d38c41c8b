package paste

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/podstate"
	"github.com/whystuck/whystuck/internal/text/phrase"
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
	conditions, phases := describedStatus(s.lines[s.indexOf(d.place):min(s.at, len(s.lines))])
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

var conditionField = pattern(`\b(type|status)"?: *["']?([\w./-]+)`)

// hasFailingCondition is true of YAML or JSON, of whatever kind of object, with a condition such as Ready: False.
func hasFailingCondition(block []line) bool {
	var conditions []snapshot.Condition
	var open snapshot.Condition
	for _, l := range block {
		for _, m := range conditionField().FindAllStringSubmatch(l.Text, -1) {
			if m[1] == "type" {
				open.Type = m[2]
			} else if isConditionStatus(m[2]) {
				open.Status = m[2]
			}
			if open.Type != "" && open.Status != "" {
				conditions = append(conditions, open)
				open = snapshot.Condition{}
			}
		}
		// A type above the list is not a condition's.
		if strings.Contains(l.Text, "conditions") {
			open = snapshot.Condition{}
		}
	}
	return snapshot.HealthOf(conditions).State == snapshot.Failing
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
	isOutput := c.verb == "get" && !c.mentioned && s.table == nil && s.followsOutput()
	if !isOutput || c.kind() == "" || !snapshot.IsUnsupportedKind(c.kind()) {
		return ""
	}
	texts := columnGap().Split(l.Text, -1)
	if len(texts) == 1 && !isProse(l.Text) {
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

// followsOutput is true right below a command, or below a row with no header.
func (s *scanner) followsOutput() bool {
	return !s.afterBlank() && (s.lastReadAs() == asCommand || s.lastReadAs() == asTableOf(s.command.kind()))
}

func (s *scanner) addUnsupported(kind, namespace, name string, health snapshot.Health) {
	s.unsupported = append(s.unsupported, snapshot.Unsupported{
		Ref:        finding.Ref{Kind: kind, Namespace: cmp.Or(namespace, s.command.namespace), Name: name},
		SingledOut: slices.Contains(s.command.names, name),
		Health:     health,
	})
}

// cutRow splits a row whose cells may hold anything. It is not trusted if an empty cell may have shifted the others.
func (s *scanner) cutRow(l line) (row cells, trusted bool) {
	if row := cutAtTitles(s.table.header, l.Text); row != nil {
		return row, true
	}
	columns, texts := columnGap().Split(s.table.header, -1), columnGap().Split(l.Text, -1)
	if len(columns) == 1 {
		columns = s.table.columns
	}
	if len(texts) == 1 && !isProse(l.Text) && !s.afterBlank() {
		texts = strings.Fields(l.Text)
	}
	row = cells{}
	for i, text := range texts[:min(len(texts), len(columns))] {
		row[columns[i]] = text
	}
	return row, len(texts) >= len(columns)
}

// cutAtTitles cuts a row where the header's titles begin. It returns nil if the row is not aligned with them.
func cutAtTitles(header, text string) cells {
	starts := append([]int{0}, columnStarts(line{Text: header})...)
	if len(starts) < 2 || len(text) <= starts[1] {
		return nil
	}
	row := cells{}
	for i, start := range starts {
		end := math.MaxInt
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		title := head(header, end)[start:]
		cell := head(text, end)[min(start, len(text)):]
		value := strings.TrimSpace(cell)
		beginsLate := value != "" && cell[0] == ' '
		runsOver := end < len(text) && text[end-1] != ' '
		if beginsLate || runsOver {
			return nil
		}
		row[strings.TrimSpace(title)] = value
	}
	return row
}

var (
	// conditionColumns hold the status of a condition. The first that is bad is named.
	conditionColumns = []struct{ column, condition string }{
		{"READY", "Ready"}, {"READYTOUSE", "Ready"}, {"SYNCED", "Synced"}, {"HEALTHY", "Healthy"}, {"AVAILABLE", "Available"},
		{"ACCEPTED", "Accepted"}, {"PROGRAMMED", "Programmed"}, {"SUCCEEDED", "Succeeded"}, {"DEGRADED", "Degraded"},
	}
	phaseColumns = []string{"STATUS", "PHASE", "STATE", "HEALTH", "HEALTH STATUS", "SYNC", "SYNC STATUS", "CONDITION"}
)

// conditionStatus reads "False", "false" or "False (MissingEndpoints)". It returns nothing for any other cell.
func conditionStatus(cell string) string {
	if status := phrase.Capital(phrase.FirstWord(cell)); isConditionStatus(status) {
		return status
	}
	return ""
}

// healthOfRow reads the cells in which printers say how an object is doing.
func healthOfRow(row cells) snapshot.Health {
	lacksAddress := row.has("HOSTS") && row.has("ADDRESS") && row["ADDRESS"] == ""
	switch {
	case row["EXTERNAL-IP"] == "<pending>", lacksAddress:
		return snapshot.Health{State: snapshot.Doubtful, Sign: snapshot.NoAddress}
	case strings.Contains(row["TARGETS"], "<unknown>"):
		return snapshot.Health{State: snapshot.Failing, Sign: "its metrics are unknown"}
	case row["HEALTH"] == "red":
		return snapshot.Health{State: snapshot.Failing, Sign: "its health is red"}
	}
	var conditions []snapshot.Condition
	for _, c := range conditionColumns {
		if status := conditionStatus(row[c.column]); status != "" {
			conditions = append(conditions, snapshot.Condition{Type: c.condition, Status: status})
		}
	}
	if len(conditions) > 0 {
		return snapshot.HealthOf(conditions)
	}
	var phases []string
	for _, column := range phaseColumns {
		phases = append(phases, row[column])
	}
	return snapshot.HealthOf(nil, phases...)
}

// healthOfShiftedRow is healthOfRow for a row that lacks a cell, so that those after it are under the wrong column.
func healthOfShiftedRow(row cells, columns []string) snapshot.Health {
	// An Ingress's address is the only cell that can be empty.
	if row["HOSTS"] != "" && row["ADDRESS"] != "" {
		return snapshot.Health{State: snapshot.Doubtful, Sign: snapshot.NoAddress}
	}
	health := healthOfRow(row)
	texts := slices.Sorted(maps.Values(row))
	showsConditions := slices.Contains(columns, "READY") || slices.Contains(columns, "PROGRAMMED")
	if health.State == snapshot.Unreported && showsConditions && !slices.Contains(texts, "True") {
		return healthOfLooseCells(texts)
	}
	return health
}

// healthOfLooseCells reads cells whose columns are not known, so that any of them may be the one that says Ready.
func healthOfLooseCells(texts []string) snapshot.Health {
	var phases []string
	for _, text := range texts {
		if status := phrase.FirstWord(text); status == "False" || status == "Unknown" {
			return snapshot.Health{State: snapshot.Failing, Sign: "its row says " + status}
		}
		// A name may have any word in it, but is in lower case.
		if isCapitalized(text) {
			phases = append(phases, text)
		}
	}
	return snapshot.HealthOf(nil, phases...)
}
