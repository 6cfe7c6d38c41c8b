package fix

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
)

// Commands returns what to run, in order. Controllers act between two commands, so a template changes
// before anything lets more of its old pods in, or opens a node to them. Last comes what makes controllers act.
// No command adds a node. It is empty if an object has no name that a cluster would accept.
func (p *Plan) Commands(k kubectl.Writer) []string {
	var needed, workloads, nodes []string
	for _, change := range p.Changes {
		for _, object := range change.Create {
			if _, node := object.(*corev1.Node); !node {
				needed = append(needed, create(k, object))
			}
		}
	}
	for _, e := range p.edits {
		switch ref := snapshot.RefOf(e.before); {
		case p.Unapplied[ref]:
		case slices.Contains(p.Workloads, ref):
			workloads = append(workloads, e.commands(k)...)
		case ref.Kind == "Node":
			nodes = append(nodes, e.commands(k)...)
		default:
			needed = append(needed, e.commands(k)...)
		}
	}
	for _, ref := range p.remove {
		workloads = append(workloads, k.On("delete", ref, "--ignore-not-found"))
	}
	commands := slices.Concat(needed, workloads, nodes)
	if len(p.rolled()) > 0 {
		commands = slices.Concat(workloads, needed, nodes)
	}
	for _, cron := range p.rerun {
		name := strings.TrimRight(cron.Name[:min(len(cron.Name), 40)], "-.") + "-retry-" + strings.ToLower(p.Stamp)
		commands = append(commands, k.Create("job", cron.Namespace, name, "--from=cronjob/"+cron.Name))
	}
	for _, ref := range p.wake {
		commands = append(commands, k.On("annotate", ref, "--overwrite", "whystuck/nudge="+p.Stamp))
	}
	if slices.Contains(commands, "") {
		return nil
	}
	return commands
}

func create(k kubectl.Writer, object kube.Object) string {
	switch o := object.(type) {
	case *corev1.ServiceAccount:
		return k.Create("serviceaccount", o.Namespace, o.Name)
	case *schedulingv1.PriorityClass:
		return k.Create("priorityclass", "", o.Name, "--value="+strconv.Itoa(int(o.Value)))
	}
	return ""
}

func (e *edit) commands(k kubectl.Writer) []string {
	ref := snapshot.RefOf(e.before)
	if e.recreate {
		// The object goes from the server back to the server, so that fields which are not in the evidence survive.
		read := k.On("get", ref, "-o", "json")
		if read == "" {
			return []string{""}
		}
		patch := k.Command("", "patch", "--local", "-f", "-", "-o", "json", "-p", kubectl.JSON(diff(e.before, anew(e.after))))
		return []string{read + " | " + patch + " | " + k.Command(ref.Namespace, "replace", "--force", "-f", "-")}
	}
	commands := []string{k.On("patch", ref, "-p", kubectl.JSON(e.patch))}
	switch after := e.after.(type) {
	case *corev1.Node:
		return nodeCommands(k, e.before.(*corev1.Node), after)
	case *corev1.ResourceQuota:
		// Admission goes by the status, which the quota's controller has to write first.
		for _, name := range kube.ResourceNames(after.Spec.Hard) {
			if amount := after.Spec.Hard[name]; !amount.Equal(e.before.(*corev1.ResourceQuota).Spec.Hard[name]) {
				return append(commands, k.On("wait", ref, fmt.Sprintf("--for=jsonpath={.status.hard.%s}=%s", strings.ReplaceAll(string(name), ".", `\.`), amount.String())))
			}
		}
	}
	return commands
}

// anew strips an object of what the API server and controllers gave it, and that its successor must not have.
func anew(object kube.Object) kube.Object {
	object = snapshot.Copy(object)
	switch o := object.(type) {
	case *batchv1.Job:
		if o.Spec.ManualSelector == nil || !*o.Spec.ManualSelector {
			o.Spec.Selector = nil
			for _, key := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
				delete(o.Labels, key)
				delete(o.Spec.Template.Labels, key)
			}
		}
	case *corev1.PersistentVolumeClaim:
		for _, key := range []string{volumehelpers.AnnStorageProvisioner, volumehelpers.AnnBetaStorageProvisioner, volumehelpers.AnnSelectedNode} {
			delete(o.Annotations, key)
		}
	}
	return object
}

// nodeCommands avoids a patch, which would replace all the taints with those in the evidence.
func nodeCommands(k kubectl.Writer, before, after *corev1.Node) (commands []string) {
	ref := snapshot.RefOf(before)
	for _, key := range slices.Sorted(maps.Keys(after.Labels)) {
		if value, had := before.Labels[key]; !had || value != after.Labels[key] {
			commands = append(commands, k.On("label", ref, "--overwrite", key+"="+after.Labels[key]))
		}
	}
	for _, taint := range before.Spec.Taints {
		if taint.Key != corev1.TaintNodeUnschedulable && !slices.ContainsFunc(after.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			commands = append(commands, k.On("taint", ref, taint.Key+":"+string(taint.Effect)+"-"))
		}
	}
	if before.Spec.Unschedulable != after.Spec.Unschedulable {
		commands = append(commands, k.On("uncordon", ref))
	}
	return commands
}
