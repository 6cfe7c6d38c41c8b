package container

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/config"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// failure is why a container could not be made or started, from its status or else from an event.
type failure struct {
	reason, text string
	event        *snapshot.Event
}

// withoutSecrets drops from a hook's failure the hook's arguments, and the settings that its output may repeat.
func (q inquiry) withoutSecrets(f failure) failure {
	if !strings.Contains(f.reason, "Hook") {
		return f
	}
	if hooks := q.c.Lifecycle; hooks != nil && hooks.PostStart != nil && hooks.PostStart.Exec != nil && len(hooks.PostStart.Exec.Command) > 1 {
		command := hooks.PostStart.Exec.Command
		f.text = strings.ReplaceAll(f.text, strings.Join(command, " "), command[0]+" "+redact.Mask)
	}
	if f.text = q.MaskOutput(f.text); f.event != nil {
		masked := *f.event
		masked.Message, f.event = f.text, &masked
	}
	return f
}

func (q inquiry) cite(v *rule.Verdict, f failure) {
	if f.event != nil {
		v.CiteEvent(*f.event)
	} else {
		v.Cite(q.pod, "%s is %s: %s", q.c.Title(), f.reason, phrase.Or(phrase.Clip(f.text, 700), "no message"))
	}
}

// lastFailure returns the latest event that says why the container could not be made or started.
func (q inquiry) lastFailure() (snapshot.Event, bool) {
	return q.events().LatestWhere(func(e snapshot.Event) bool {
		return e.Reason == "FailedPostStartHook" || (e.Reason == "Failed" && !message.AboutPull(e.Message))
	})
}

func (q inquiry) reasonFor(waiting corev1.ContainerStateWaiting) failure {
	f := failure{reason: waiting.Reason, text: waiting.Message}
	if f.text == "" {
		if e, found := q.lastFailure(); found {
			f = failure{reason: e.Reason, text: e.Message, event: &e}
		}
	}
	return f
}

func (q inquiry) unconfigured(waiting corev1.ContainerStateWaiting) *rule.Verdict {
	f := q.withoutSecrets(q.reasonFor(waiting))
	fact := message.ContainerError(f.text, cause.ContainerConfigError)
	v := q.start(fact.Cause)
	q.cite(v, f)
	if fact.Cause != cause.ConfigMissing && f.text != "" {
		q.explainFailure(v, fact, "configured")
		return v
	}
	refs := kube.EnvReferences(q.pod.Namespace, q.c.Container)
	said := kube.ConfigReference{Kind: fact.Kind, Namespace: q.pod.Namespace, Name: fact.Name, Key: fact.Key, Container: q.c.Name}
	if f.text != "" && !config.Satisfied(q.Pass, said) {
		config.Explain(q.Pass, v, said, q.author)
		config.MentionOthers(q.Pass, v, said, refs)
		return v
	}
	for _, ref := range refs {
		if config.Presence(q.Pass, ref).Absent() {
			config.Explain(q.Pass, v, ref, q.author)
			return v
		}
	}
	if f.text != "" {
		// What was missing is there now. The kubelet tries again within seconds, and the pod is judged like any other that waits.
		return nil
	}
	v.MarkVague(finding.Possible)
	v.SetSummary("%s cannot be configured, and the evidence does not say why", q.c.Title())
	v.AddDetail("most often a ConfigMap, a Secret or a key is missing, or runAsNonRoot is set for an image that runs as root")
	v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	v.AddFix(finding.Safe, "read the pod's Failed event, which names it")
	return v
}

func (q inquiry) startError(f failure) *rule.Verdict {
	f = q.withoutSecrets(f)
	fact := message.ContainerError(f.text, cause.ContainerStartFailed)
	v := q.start(fact.Cause)
	q.cite(v, f)
	switch {
	case fact.Cause == cause.ConfigMissing:
		config.Explain(q.Pass, v, kube.ConfigReference{Kind: fact.Kind, Namespace: q.pod.Namespace, Name: fact.Name, Key: fact.Key, Container: q.c.Name}, q.author)
	case f.text == "":
		v.MarkVague(finding.Likely)
		v.SetSummary("%s cannot be started (%s), and the evidence does not say why", q.c.Title(), f.reason)
		v.ToConfirm(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
		v.AddFix(finding.Restarts, "check the command and the mounts of %s in %s", q.c.Title(), q.author)
	default:
		q.explainFailure(v, fact, "started")
	}
	return v
}

func (q inquiry) explainFailure(v *rule.Verdict, fact message.Fact, verb string) {
	v.Cause = fact.Cause
	// The runtime quotes the command with its variables filled in, and those may come from a Secret.
	if program := append(slices.Concat(q.c.Command, q.c.Args), "")[0]; strings.Contains(program, "$(") {
		v.Hide(message.Program(fact.Detail), program)
	}
	detail := phrase.Quote(fact.Detail)
	if fact.Means == "" {
		v.SetSummary("%s cannot be %s: %s", q.c.Title(), verb, detail)
		v.AddFix(finding.Restarts, "correct what the error names in %s", q.author)
		return
	}
	v.SetSummary("%s cannot be %s: %s", q.c.Title(), verb, fact.Means)
	v.AddDetail("the error: %s", detail)
	switch fact.Cause {
	case cause.OOMKilled:
		q.AddMemoryLimits(v, q.c)
		fact.Remedy = "raise the memory limit"
	case cause.PlatformMismatch:
		q.sayPlatform(v)
	}
	if mount, hidden := q.mountOver(fact.Name + fact.Key); hidden && fact.Sign == message.NoProgram {
		v.LimitConfidence(finding.Likely)
		v.SetSummary("%s cannot be %s: there is no program %q, and volume %q is mounted over %s", q.c.Title(), verb, fact.Name+fact.Key, mount.Name, mount.MountPath)
		fact.Remedy = "mount that volume elsewhere or with a subPath, since it hides what the image has there; or put the program in the volume"
		if keys := q.keysOf(mount.Name); len(keys) > 0 {
			v.AddDetail("the files of that volume are %s", phrase.List(keys, 6))
			fact.Remedy = "make the command agree with the volume's keys; if the program is the image's, mount the volume elsewhere or with a subPath"
		}
	}
	if q.c.Image != "" {
		v.AddDetail("its image is %s", q.c.Image)
	}
	if fact.Sign == message.Hiccup {
		v.AllowTime(q.Thresholds.Unscheduled, "%s has failed in a way that usually passes", q.c.Title())
	}
	if fact.Sign == message.Hiccup || fact.Sign == message.OnTheNode {
		v.AddFix(finding.Restarts, "on %s, %s", phrase.Or(q.pod.Spec.NodeName, "its node"), fact.Remedy)
	} else {
		v.AddFix(finding.Restarts, "in %s, %s", q.author, fact.Remedy)
	}
}

// keysOf returns the keys of the ConfigMaps and Secrets behind a volume, as far as they are known.
func (q inquiry) keysOf(volume string) (keys []string) {
	for _, ref := range kube.VolumeReferences(q.pod) {
		if ref.Volume == volume && ref.Key != "" {
			// The volume picks some keys, and may rename them.
			return nil
		}
		if known, _ := q.Snapshot.ConfigKeys(ref); ref.Volume == volume {
			keys = append(keys, known...)
		}
	}
	return keys
}

// mountOver returns the mount that covers a path.
func (q inquiry) mountOver(path string) (corev1.VolumeMount, bool) {
	for _, mount := range q.c.VolumeMounts {
		if mount.MountPath != "" && strings.HasPrefix(path, strings.TrimSuffix(mount.MountPath, "/")+"/") {
			return mount, true
		}
	}
	return corev1.VolumeMount{}, false
}
