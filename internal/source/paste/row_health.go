package paste

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// This file reads how an object is doing from a row of any kind.

var (
	// conditionColumns hold the status of a condition. The first that is bad is named.
	conditionColumns = []struct{ column, condition string }{
		{"READY", "Ready"}, {"READYTOUSE", "Ready"}, {"SYNCED", "Synced"}, {"HEALTHY", "Healthy"}, {"AVAILABLE", "Available"},
		{"ACCEPTED", "Accepted"}, {"PROGRAMMED", "Programmed"}, {"SUCCEEDED", "Succeeded"}, {"DEGRADED", "Degraded"},
		{"ALLREPLICASREADY", "AllReplicasReady"}, {"RECONCILESUCCESS", "ReconcileSuccess"}, {"RECONCILED", "Reconciled"},
	}
	phaseColumns = []string{"STATUS", "PHASE", "STATE", "HEALTH", "HEALTH STATUS", "SYNC", "SYNC STATUS", "CONDITION", "ROBUSTNESS"}
	// wantedColumns and readyColumns count replicas.
	wantedColumns = []string{"DESIRED", "REPLICAS", "INSTANCES"}
	readyColumns  = []string{"READY", "AVAILABLE"}
	readyFraction = pattern(`^\d+/\d+$`)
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
	if health := healthOfMarks(slices.Sorted(maps.Values(row))); health.Sign != "" {
		return health
	}
	switch {
	case row.has("HOSTS") && row.has("ADDRESS") && row["ADDRESS"] == "":
		return snapshot.Health{State: snapshot.Doubtful, Sign: snapshot.NoAddress}
	case row["HEALTH"] == "red":
		return snapshot.Health{State: snapshot.Failing, Sign: "its health is red"}
	}
	health := healthOfStatusColumns(row)
	if ready, wanted := replicasOfRow(row); ready < wanted && health.State != snapshot.Failing {
		return lackingReplicas(ready, wanted)
	}
	return health
}

// healthOfMarks looks for what kubectl prints in place of a value that is overdue, whatever its column.
func healthOfMarks(texts []string) snapshot.Health {
	for _, text := range texts {
		switch {
		case text == "<pending>":
			return snapshot.Health{State: snapshot.Doubtful, Sign: snapshot.NoAddress}
		case strings.Contains(text, "<unknown>/"):
			return snapshot.Health{State: snapshot.Failing, Sign: "its metrics are unknown"}
		}
	}
	return snapshot.Health{}
}

// replicasOfRow returns zeros if the row does not count both.
func replicasOfRow(row cells) (ready, wanted int32) {
	if readyFraction().MatchString(row["READY"]) {
		return fraction(row["READY"])
	}
	readyAt, wantedAt := slices.IndexFunc(readyColumns, row.has), slices.IndexFunc(wantedColumns, row.has)
	if readyAt < 0 || wantedAt < 0 {
		return 0, 0
	}
	// A status leaves out a count of zero, so its cell is empty.
	cell := row[readyColumns[readyAt]]
	if isCount := strings.Trim(cell, "0123456789") == ""; !isCount {
		return 0, 0
	}
	return number(cell), number(row[wantedColumns[wantedAt]])
}

func lackingReplicas(ready, wanted int32) snapshot.Health {
	return snapshot.Health{State: snapshot.Failing, Sign: fmt.Sprintf("it has %d of %d replicas ready", ready, wanted)}
}

func healthOfStatusColumns(row cells) snapshot.Health {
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
	if health := healthOfMarks(texts); health.Sign != "" {
		return health
	}
	var phases []string
	for _, text := range texts {
		if ready, wanted := fraction(text); readyFraction().MatchString(text) && ready < wanted {
			return lackingReplicas(ready, wanted)
		}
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

// isFailingLooseRow is true of a row with neither a header nor a command that has a name, an age and a cell that looks bad.
func isFailingLooseRow(text string) bool {
	texts := columnGap().Split(text, -1)
	if len(texts) < 3 || !objectName().MatchString(texts[0]) || !slices.ContainsFunc(texts[1:], isAge) {
		return false
	}
	// Beside True or a CronJob's schedule, False is more likely about being suspended.
	isSchedule := func(cell string) bool { return strings.Contains(cell, " *") || strings.HasPrefix(cell, "@") }
	if slices.Contains(texts, "True") || slices.ContainsFunc(texts, isSchedule) {
		return false
	}
	return healthOfLooseCells(texts[1:]).Sign != ""
}
