package paste

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

func (s *scanner) header(l line) string {
	columns := parseHeader(l.Text)
	if columns == nil {
		return ""
	}
	s.closeAll()
	if s.layouts == nil {
		s.layouts = map[string]*layout{}
	}
	key := strings.Join(columns, "\t")
	if s.layouts[key] == nil {
		s.layouts[key] = newLayout(columns)
	}
	t, c := &table{layout: s.layouts[key], listing: -1}, s.command
	t.kind = t.layout.kind
	switch asked := c.kind(); {
	case c.verb == "get" && asked != "" && (s.printed == 0 && (t.kind == "" || asked[0] > 'Z' || asked == "ReplicationController")):
		t.kind = asked
	case t.kind == "" && slices.Equal(columns, []string{"NAME", "READY", "AGE"}):
		t.kind = "StatefulSet"
	}
	switch {
	case c.listsAll(t.kind) && s.printed == 0 || c.listsAll(t.kind) && len(c.kinds) > 1:
		t.listing = s.list(t.kind, c, snapshot.Complete)
	case !slices.Contains(c.kinds, t.kind) && slices.Contains([]string{"Node", "StorageClass", "PersistentVolume"}, t.kind):
		t.listing = s.list(t.kind, c, snapshot.Listed)
	}
	s.table = t
	return tableOf(t.kind)
}

func tableOf(kind string) string {
	if r := snapshot.ResourceFor("", kind); r != nil {
		return "a table of " + string(r.Kind)
	}
	return "a table"
}

func (s *scanner) row(l line) string {
	t := s.table
	if t == nil {
		return ""
	}
	if s.customRow(l) || s.addOnRow(l) {
		return tableOf(t.kind)
	}
	isPod := t.kind == "Pod" && podCells().MatchString(l.Text)
	unsupported := !isPod && s.noteUnsupportedRow(l)
	// Another tool's table may carry a component's message.
	if snapshot.ResourceFor("", t.kind) == nil || (t.kind == "Event" && s.command.verb == "") {
		if as := s.standalone(l); as != "" {
			return as
		}
	}
	row := t.split(l.Text)
	if row == nil && !unsupported && (t.kind == "" || snapshot.ResourceFor("", t.kind) != nil) {
		row = t.splitEdited(l.Text)
	}
	if row == nil && unsupported {
		return tableOf(t.kind)
	}
	// A table with few columns, or none of a known form, would take any short sentence for a row.
	if row == nil || (s.lines[s.at-1].Blank() && (t.layout.kind == "" || isProse(l.Text))) {
		return ""
	}
	if t.kind == "Event" {
		return s.customEvent(l, row)
	}
	s.addRow(t.kind, row)
	return tableOf(t.kind)
}

func (s *scanner) addRow(kind string, row cells) {
	if prefix, name, qualified := strings.Cut(row["NAME"], "/"); qualified && objectName().MatchString(prefix) {
		kind, row["NAME"] = kindCalled(prefix), name
		if prefix == "endpoints" {
			kind = "Endpoints"
		}
	}
	if row["NAME"] == "" {
		row["NAME"] = row["POD"]
	}
	if kind == "" && podStatus(row["STATUS"]+row["PHASE"]) && (row["STATUS"] != "Terminating" || row["NODE"] != "") {
		kind = "Pod"
	} else if kind == "" && (row["STATUS"] == "Active" || row["STATUS"] == "Terminating") {
		kind = "Namespace"
	}
	// Many custom resources have these two columns as well, with a condition's status in one.
	if kind == "Pod" && slices.ContainsFunc([]string{row["READY"], row["STATUS"]}, func(cell string) bool { return cell == "True" || cell == "False" }) {
		return
	}
	if seen := fromRow(kind, row); seen != nil {
		if seen.object.GetLabels() == nil && slices.Contains(s.command.kinds, kind) {
			seen.object.SetLabels(s.command.selected())
		}
		// A watch shows a pod's last moments and then simply stops mentioning it.
		if pod, ok := seen.object.(*corev1.Pod); ok && s.command.watching && pod.DeletionTimestamp != nil && !kube.PodReady(pod) {
			pod.DeletionTimestamp, pod.Status.Phase = nil, corev1.PodSucceeded
		}
		seen.place, seen.repeated = s.place(), s.table != nil && s.table.repeats(seen.object, s.command)
		// A pod's state is in its row, but an object of another kind is looked up by name.
		if kind != "Pod" && kind != "Node" && isRedacted(seen.object.GetName()) {
			s.markCut()
		}
		s.see(seen, s.command)
	}
}

func (s *scanner) headlessRow(l line) string {
	kind, row, ok := headless(l.Text)
	if !ok {
		if row, ok = loose(l.Text); !ok {
			return ""
		}
		kind = "Pod"
	}
	s.closeAll()
	if s.printed == 0 && s.command.listsAll(kind) {
		s.list(kind, s.command, snapshot.Listed)
	}
	s.addRow(kind, row)
	return tableOf(kind)
}
