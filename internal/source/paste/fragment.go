package paste

import (
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// This file reads a piece of a status that shows neither the kind nor the name of its object, only far enough to tell whether it looks bad.

var (
	conditionField = pattern(`\b(?i:(type|status))"?: *["']?([\w./-]+)`)
	// conditionWithReason is a row of the table of conditions in a description.
	conditionWithReason = pattern(`^([A-Z]\w+) +(True|False|Unknown) +([A-Z][a-z]+[A-Z]\w+)\b`)
	// phaseField leaves out "Status:" and "State:", which tickets have too.
	phaseField       = pattern(`^(?:"?phase"?|Phase|Health Status): +"?(\w+)"?,?$`)
	nestedPhaseField = pattern(`^"?(?:status|state)"?: +"?(\w+)"?,?$`)
	conditionType    = pattern(`@\.type *== *\W{0,2}(\w+)`)
)

// noteFailingFragment lists the lines as not read if they show a status that looks bad.
func (s *scanner) noteFailingFragment(lines []line) {
	if snapshot.HealthOf(conditionsIn(lines), phasesIn(lines)...).State != snapshot.Failing {
		return
	}
	s.noteUnread(lines[0].First, lines[len(lines)-1].Last)
}

// closeIgnored looks at a run of lines that no step has read.
func (s *scanner) closeIgnored() {
	if len(s.ignored) > 0 {
		s.noteFailingFragment(s.ignored)
		s.ignored = s.ignored[:0]
	}
}

// conditionsIn reads conditions from YAML, JSON or a description.
func conditionsIn(lines []line) (conditions []snapshot.Condition) {
	var open snapshot.Condition
	for _, l := range lines {
		if m := conditionWithReason().FindStringSubmatch(l.Text); m != nil {
			conditions = append(conditions, snapshot.Condition{Type: m[1], Status: m[2], Reason: m[3]})
		}
		if !strings.Contains(l.Text, ":") {
			continue
		}
		for _, m := range conditionField().FindAllStringSubmatch(head(l.Text, longestMessage), -1) {
			if strings.EqualFold(m[1], "type") {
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
		if strings.Contains(l.Text, "onditions") {
			open = snapshot.Condition{}
		}
	}
	return conditions
}

func phasesIn(lines []line) (phases []string) {
	inStatus := false
	for _, l := range lines {
		m := phaseField().FindStringSubmatch(l.Text)
		if m == nil && inStatus {
			m = nestedPhaseField().FindStringSubmatch(l.Text)
		}
		if m != nil && !isConditionStatus(m[1]) {
			phases = append(phases, m[1])
		}
		inStatus = inStatus || l.Text == "status:" || l.Text == "health:" || l.Text == `"status": {`
	}
	return phases
}

// readUnsupportedField reads the one field of an unsupported object's status that a command has printed.
func (s *scanner) readUnsupportedField(l line) string {
	c := s.command
	path, name := c.projection[""], c.nameOf("")
	isOneWord := !strings.ContainsAny(l.Text, " {[:")
	if !s.isUnsupportedOutput() || name == "" || !strings.HasPrefix(path, ".status.") || !isOneWord {
		return ""
	}
	value := strings.Trim(l.Text, `"'%`)
	health := snapshot.HealthOf(nil, value)
	if m := conditionType().FindStringSubmatch(path); m != nil && isConditionStatus(value) {
		health = snapshot.HealthOf([]snapshot.Condition{{Type: m[1], Status: value}})
	}
	s.addUnsupported(c.kind(), "", name, health)
	return asFields
}
