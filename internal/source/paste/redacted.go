package paste

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

const (
	// bracketed is a placeholder that may have spaces in it: <pod name>, [REDACTED], ${POD}, {{ name }}.
	bracketed = `<[^<>]{1,40}>|\[[^\[\]]{1,40}\]|\{\{?[^{}]{1,40}\}\}?|\([^()]{1,40}\)`
	// redactedText is a word of which all or a part was blanked out.
	redactedText = `[\w.-]*(?:(?:` + bracketed + `|[^\w\s<>()\[\]{}/,:;"'=.-]|\.\.\.|--|__|[xX]{2})[\w.-]*)+|[A-Z][A-Z0-9_-]{2,}`
	// anyName is whatever may stand where a name must be.
	anyName = `(?:` + bracketed + `|\S)+`
)

var (
	redactedWord = pattern(`^(?:` + redactedText + `)$`)
	// standIn is a placeholder that would pass for a name.
	standIn = pattern(`(?:^|[-.])(?:xx+|yyy+|zzz+|redacted|censored|anonymi[sz]ed|obfuscated)(?:$|[-.])|xxxx|\.\.\.|^(?:hidden|masked|removed|omitted|pod-?name)$`)
	// randomSuffix is the end that the API server gives a generated name.
	randomSuffix = pattern(`-[b-df-hj-np-tv-xz2-9]{5}$`)
)

// isName is true of an object's name, whole or blanked out.
func isName(text string) bool {
	return objectName().MatchString(text) || redactedWord().MatchString(text)
}

// isRedacted is true of a placeholder, and of a name of which a part was blanked out.
func isRedacted(name string) bool {
	return name != "" && (!objectName().MatchString(name) || standIn().MatchString(name))
}

// isAmbiguous is true of a redacted name that may stand for several objects.
func isAmbiguous(name string) bool {
	return isRedacted(name) && (!randomSuffix().MatchString(name) || strings.HasSuffix(name, "xxx"))
}

// repeats is true if the table has had a row of that name, and this one is plainly of another object. A watch prints one object many times.
func (t *table) repeats(object kube.Object, c *command) bool {
	id, created := identityOf(object), object.GetCreationTimestamp().Time
	before, listed := t.created[id]
	if t.created == nil {
		t.created = map[identity]time.Time{}
	}
	t.created[id] = created
	if !listed || c.watching {
		return false
	}
	printsEachOnce := c.verb == "get" && !c.mentioned && !t.interrupted
	muchOlder := !created.IsZero() && before.Sub(created) > time.Hour
	return printsEachOnce || muchOlder || isRedacted(id.namespace)
}

func identityOf(object kube.Object) identity {
	return identity{kindOf(object), object.GetNamespace(), object.GetName()}
}

// namesake is one of the objects that a placeholder stands for.
type namesake struct {
	name  string
	stage stage
	// forms are those in which it has been seen. A second row or description is of another object.
	forms []form
}

// mostNamesakes is how many of them are tried for a piece.
const mostNamesakes = 100

// separateRedacted gives each of the objects behind one placeholder a name of its own: "<redacted>", "<redacted> (2)".
func (j *joining) separateRedacted() {
	namesakes := map[identity][]*namesake{}
	for _, s := range j.objects {
		id := identityOf(s.object)
		if s.file == "" || (!s.repeated && !isAmbiguous(id.name)) {
			continue
		}
		at, known := roughStage(s), namesakes[id]
		if len(known) == 0 && s.repeated {
			known = []*namesake{{name: id.name, forms: []form{tableRow}}}
		}
		i := slices.IndexFunc(known[:min(len(known), mostNamesakes)], func(n *namesake) bool {
			return !slices.Contains(n.forms, s.form) && (at == unknownStage || n.stage == unknownStage || at.agrees(n.stage))
		})
		if i < 0 {
			i, known = len(known), append(known, &namesake{name: numberedName(id.name, len(known)+1), stage: at})
		}
		known[i].forms, namesakes[id] = append(known[i].forms, s.form), known
		s.object.SetName(known[i].name)
	}
	for _, block := range j.eventBlocks {
		for _, e := range block {
			about := &e.InvolvedObject
			if known := namesakes[identity{about.Kind, e.Namespace, about.Name}]; len(known) > 1 {
				about.Name = likeliest(known[:min(len(known), mostNamesakes)], e.stage()).name
			}
		}
	}
	j.forgetRedactedReferences(namesakes)
}

func numberedName(name string, n int) string {
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s (%d)", name, n)
}

// roughStage is the stage of a pod, and whether a node or a PersistentVolumeClaim is well.
func roughStage(s *parsedObject) stage {
	var well bool
	switch o := s.object.(type) {
	case *corev1.Pod:
		return stageOfSighting(s)
	case *corev1.Node:
		well = kube.NodeCondition(o, corev1.NodeReady).Status == corev1.ConditionTrue
	case *corev1.PersistentVolumeClaim:
		well = o.Status.Phase == corev1.ClaimBound
	default:
		return unknownStage
	}
	if well {
		return ready
	}
	return unready
}

// likeliest picks the object that an event of that stage fits, or else the first that is in trouble.
func likeliest(known []*namesake, at stage) *namesake {
	i := slices.IndexFunc(known, func(n *namesake) bool { return at.agrees(n.stage) })
	if i < 0 {
		i = slices.IndexFunc(known, func(n *namesake) bool { return n.stage != ready && n.stage != completed })
	}
	return known[max(i, 0)]
}

// forgetRedactedReferences keeps a placeholder in a pod from picking one of several nodes, or from seeming to name what a list lacks.
func (j *joining) forgetRedactedReferences(namesakes map[identity][]*namesake) {
	unlistable := map[string]bool{}
	for _, s := range j.objects {
		pod, isPod := s.object.(*corev1.Pod)
		if !isPod || s.file == "" {
			continue
		}
		if len(namesakes[identity{"Node", "", pod.Spec.NodeName}]) > 1 {
			setCondition(pod, corev1.PodScheduled, true)
			pod.Spec.NodeName = ""
		}
		for _, v := range pod.Spec.Volumes {
			switch {
			case v.Secret != nil && isRedacted(v.Secret.SecretName):
				unlistable["Secret"] = true
			case v.ConfigMap != nil && isRedacted(v.ConfigMap.Name):
				unlistable["ConfigMap"] = true
			case v.PersistentVolumeClaim != nil && isRedacted(v.PersistentVolumeClaim.ClaimName):
				unlistable["PersistentVolumeClaim"] = true
			}
		}
	}
	j.listings = slices.DeleteFunc(j.listings, func(l listing) bool { return unlistable[l.kind] })
}
