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

// startError is why a container could not be created or started.
type startError struct {
	reason, text string
	// event is nil if the error comes from the container's status.
	event *snapshot.Event
}

// errorInEvents returns the latest event that says why the container could not be created or started.
func (c checker) errorInEvents() (startError, bool) {
	e, found := c.events().LatestWhere(func(e snapshot.Event) bool {
		return e.Reason == "FailedPostStartHook" || (e.Reason == "Failed" && !message.AboutPull(e.Message))
	})
	return startError{reason: e.Reason, text: e.Message, event: &e}, found
}

// waitingError returns the error that the container is waiting on.
func (c checker) waitingError() startError {
	waiting := c.container.Waiting()
	if waiting.Message == "" {
		if err, found := c.errorInEvents(); found {
			return err
		}
	}
	return startError{reason: waiting.Reason, text: waiting.Message}
}

// startErrorBehind returns the error that caused an exit, if the container never started properly.
func (c checker) startErrorBehind(exit *kube.Exit) (startError, bool) {
	if exit.NeverStarted() && exit.Message != "" {
		return startError{reason: exit.Reason, text: exit.Message}, true
	}
	if err, found := c.errorInEvents(); found && c.explainsExit(*err.event, exit) {
		return err, true
	}
	if exit.NeverStarted() {
		return startError{reason: exit.Reason}, true
	}
	return startError{}, false
}

func (c checker) explainsExit(failure snapshot.Event, exit *kube.Exit) bool {
	switch {
	case exit.NeverStarted():
		return true
	case exit.OOMKilled():
		return false
	case failure.Reason == "FailedPostStartHook" && c.Current(failure):
		return true
	}
	started, _ := c.events().Latest("Started")
	return !exit.CodeKnown() && !started.Last.After(failure.Last)
}

// maskHookError hides a failed hook's arguments, and the settings that its output may repeat.
func (c checker) maskHookError(err startError) startError {
	if !strings.Contains(err.reason, "Hook") {
		return err
	}
	if command := c.postStartCommand(); len(command) > 1 {
		err.text = strings.ReplaceAll(err.text, strings.Join(command, " "), command[0]+" "+redact.Mask)
	}
	err.text = c.MaskOutput(err.text)
	if err.event != nil {
		masked := *err.event
		masked.Message = err.text
		err.event = &masked
	}
	return err
}

func (c checker) postStartCommand() []string {
	hooks := c.container.Lifecycle
	if hooks == nil || hooks.PostStart == nil || hooks.PostStart.Exec == nil {
		return nil
	}
	return hooks.PostStart.Exec.Command
}

// verdictFor reads the error, and begins a verdict that cites it. The cause is the fallback unless the error names a better one.
func (c checker) verdictFor(err startError, fallback cause.Code) (*rule.Verdict, message.Fact) {
	err = c.maskHookError(err)
	fact := message.ContainerError(err.text, fallback)
	v := c.newVerdict(fact.Cause)
	if err.event != nil {
		v.CiteEvent(*err.event)
	} else {
		v.Cite(c.pod, "%s is %s", c.title(), withMessage(err.reason, phrase.Clip(err.text, maxCited)))
	}
	return v, fact
}

func (c checker) referenceIn(fact message.Fact) kube.ConfigReference {
	return kube.ConfigReference{Kind: fact.Kind, Namespace: c.pod.Namespace, Name: fact.Name, Key: fact.Key, Container: c.container.Name}
}

// configFailed explains CreateContainerConfigError.
func (c checker) configFailed() *rule.Verdict {
	err := c.waitingError()
	v, fact := c.verdictFor(err, cause.ContainerConfigError)
	hasMessage := err.text != ""
	if hasMessage && fact.Cause != cause.ConfigMissing {
		c.explainStartError(v, fact, "configured")
		return v
	}
	refs := kube.EnvReferences(c.pod.Namespace, c.container.Container)
	if named := c.referenceIn(fact); hasMessage && !config.Satisfied(c.Pass, named) {
		config.Explain(c.Pass, v, named, c.workload)
		config.MentionOthers(c.Pass, v, named, refs)
		return v
	}
	for _, ref := range refs {
		if config.Presence(c.Pass, ref).Absent() {
			config.Explain(c.Pass, v, ref, c.workload)
			return v
		}
	}
	if hasMessage {
		// What was missing exists now. The kubelet retries within seconds, so this is a pod like any other that waits.
		return nil
	}
	v.MarkVague(finding.Possible)
	v.SetSummary("%s cannot be configured, and the evidence does not say why", c.title())
	v.AddDetail("usually a ConfigMap, a Secret or a key is missing, or runAsNonRoot is set for an image that runs as root")
	v.ToConfirm(c.describeCommand())
	v.AddFix(finding.Safe, "read the pod's Failed event, which gives the reason")
	return v
}

// startFailed explains a container that the runtime or a hook could not create or start.
func (c checker) startFailed(err startError) *rule.Verdict {
	v, fact := c.verdictFor(err, cause.ContainerStartFailed)
	switch {
	case fact.Cause == cause.ConfigMissing:
		config.Explain(c.Pass, v, c.referenceIn(fact), c.workload)
	case err.text == "":
		v.MarkVague(finding.Likely)
		v.SetSummary("%s cannot be started (%s), and the evidence does not say why", c.title(), err.reason)
		v.ToConfirm(c.describeCommand())
		v.AddFix(finding.Restarts, "check the command and the volume mounts of %s in %s", c.title(), c.workload)
	default:
		c.explainStartError(v, fact, "started")
	}
	return v
}

// explainStartError says why the container cannot be "configured" or "started", whichever the verb is.
func (c checker) explainStartError(v *rule.Verdict, fact message.Fact, verb string) {
	v.Cause = fact.Cause
	c.hideExpandedCommand(v, fact)
	problem := c.title() + " cannot be " + verb
	if fact.Means == "" {
		v.SetSummary("%s: %s", problem, phrase.Quote(fact.Detail))
		v.AddFix(finding.Restarts, "in %s, correct the setting that the error names", c.workload)
		return
	}
	v.SetSummary("%s: %s", problem, fact.Means)
	v.AddDetail("the error: %s", phrase.Quote(fact.Detail))
	switch fact.Cause {
	case cause.OOMKilled:
		c.AddMemoryLimits(v, c.container)
		fact.Remedy = "raise the memory limit"
	case cause.PlatformMismatch:
		c.noteNodePlatform(v)
	}
	program := fact.Name + fact.Key
	if mount, found := c.mountOver(program); found && fact.Sign == message.NoProgram {
		v.LimitConfidence(finding.Likely)
		v.SetSummary("%s: there is no program %q, and volume %q is mounted over %s", problem, program, mount.Name, mount.MountPath)
		fact.Remedy = c.explainHidingVolume(v, mount.Name)
	}
	if c.container.Image != "" {
		v.AddDetail("its image is %s", c.container.Image)
	}
	if fact.Sign == message.Hiccup {
		v.AllowTime(c.Thresholds.Unscheduled, "%s has an error that is usually temporary", c.title())
	}
	if fact.Sign == message.Hiccup || fact.Sign == message.OnTheNode {
		v.AddFix(finding.Restarts, "on %s, %s", phrase.Or(c.pod.Spec.NodeName, "its node"), fact.Remedy)
	} else {
		c.addRemedy(v, fact)
	}
}

// addRemedy offers the fact's remedy, and names the workload if that is what has to change.
func (c checker) addRemedy(v *rule.Verdict, fact message.Fact) {
	if fact.NoEdit {
		v.AddFix(finding.Restarts, "%s", fact.Remedy)
	} else {
		v.AddFix(finding.Restarts, "in %s, %s", c.workload, fact.Remedy)
	}
}

// hideExpandedCommand shows the command as it is written. The runtime quotes it with its variables filled in, perhaps from a Secret.
func (c checker) hideExpandedCommand(v *rule.Verdict, fact message.Fact) {
	command := slices.Concat(c.container.Command, c.container.Args)
	if len(command) > 0 && strings.Contains(command[0], "$(") {
		v.Hide(message.Program(fact.Detail), command[0])
	}
}

// mountOver returns the mount that covers a path.
func (c checker) mountOver(path string) (corev1.VolumeMount, bool) {
	for _, mount := range c.container.VolumeMounts {
		if mount.MountPath != "" && strings.HasPrefix(path, strings.TrimSuffix(mount.MountPath, "/")+"/") {
			return mount, true
		}
	}
	return corev1.VolumeMount{}, false
}

// explainHidingVolume lists the files of a volume that is mounted over the program, and returns the remedy.
func (c checker) explainHidingVolume(v *rule.Verdict, volume string) (remedy string) {
	files := c.filesOf(volume)
	if len(files) == 0 {
		return "mount that volume elsewhere or with a subPath, because it hides the image's files there; or put the program in the volume"
	}
	v.AddDetail("the files of that volume are %s", phrase.List(files, 6))
	return "make the command match one of the volume's keys; if the program is in the image, mount the volume elsewhere or with a subPath"
}

// filesOf returns the keys of the ConfigMaps and Secrets behind a volume, as far as they are known.
func (c checker) filesOf(volume string) (files []string) {
	for _, ref := range kube.VolumeReferences(c.pod) {
		if ref.Volume != volume {
			continue
		}
		if ref.Key != "" {
			// The volume picks some keys, and may rename them.
			return nil
		}
		keys, _ := c.ConfigKeys(ref)
		files = append(files, keys...)
	}
	return files
}
