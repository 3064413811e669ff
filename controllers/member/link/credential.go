package link

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/kube/enqueue"
	"atoll.dev/atoll/internal/kube/report"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/problem"
)

// +kubebuilder:rbac:namespace=atoll-system,groups="",resources=secrets,verbs=create;update

const (
	// renewalPause is the least time between two attempts to renew one token, so
	// that neither a wrong clock nor a tool that puts the old one back makes a loop.
	renewalPause = 30 * time.Second
	// recheck bounds the wait for a deadline, since timers stand still while a machine sleeps.
	recheck = time.Hour
)

// credential renews the member's token, and warns before it or the leader's CA runs out.
type credential struct {
	*Link
	// The last attempt. It has one worker.
	attempted time.Time
	token     string
	failure   error
}

func setupCredential(mgr manager.Manager, l *Link) error {
	return builder.ControllerManagedBy(mgr).Named("credential").WithOptions(enqueue.ElectedOptions(1)).
		Watches(&v1alpha1.ClusterSet{}, enqueue.Singleton).
		Watches(&corev1.Secret{}, enqueue.Singleton).
		WatchesRawSource(l.Changes(enqueue.SingletonRequest)).
		Complete(&credential{Link: l})
}

func (c *credential) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	state, err := c.State(ctx)
	if state.Set == nil {
		return reconcile.Result{}, err
	}
	credentials, err := c.loadCredentials(ctx, state.Set)
	if err != nil {
		_, err = problem.Split(err) // The Connected condition tells of a bad Secret.
		return reconcile.Result{}, err
	}

	var again enqueue.Soonest
	again.Within(recheck)
	warning := credentials.ExpiringCA(time.Now())
	due, expires := credentials.RenewalDue()
	if expires && time.Now().Before(due) {
		again.Within(time.Until(due))
	} else if expires {
		again.Within(renewalPause)
		failure := c.attempt(ctx, state, credentials)
		if failure == nil {
			return reconcile.Result{RequeueAfter: again.After()}, nil // The new Secret, or the link, enqueues us.
		}
		warning = credentials.Expiring(failure)
	}
	fresh := problem.Condition(v1alpha1.ConditionCredentialFresh, warning)
	if err := report.Conditions(ctx, c.Reporter, state.Set, fresh); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again.After()}, nil
}

// attempt returns why the token cannot be renewed, or nil if it was or may yet be.
func (c *credential) attempt(ctx context.Context, state State, credentials join.Credentials) error {
	switch {
	case state.Down != nil:
		return fmt.Errorf("this member is not connected: %s", state.Down.Reason)
	case state.Leader == nil || c.outcome.Load().credentials != credentials:
		return nil // A replaced Secret may be for another leader than the one that we are still connected to.
	case time.Since(c.attempted) >= renewalPause || c.token != credentials.Token && c.failure != nil:
		c.attempted, c.token = time.Now(), credentials.Token
		c.failure = c.renew(ctx, state, credentials)
	}
	return state.Leader.UnlessEnded(c.failure)
}

func (c *credential) renew(ctx context.Context, state State, old join.Credentials) error {
	renewed, err := old.NewToken(ctx, state.Leader.Direct)
	if err != nil {
		return err
	}
	key := client.ObjectKey{Namespace: c.Namespace, Name: state.Set.Spec.Leader.SecretName}
	if err := c.keepApart(ctx, key, old, renewed.Token); err != nil {
		return err
	}
	_, err = converge.For[corev1.Secret](c.Local, nil).Converge(ctx, key, func(secret *corev1.Secret) *corev1.Secret {
		// A Secret that was replaced meanwhile wins.
		if secret != nil && join.CredentialsFor(state.Set, secret).Token == old.Token {
			secret.Data[v1alpha1.SecretKeyToken] = []byte(renewed.Token)
		}
		return secret
	})
	if err == nil {
		log.FromContext(ctx).Info("Renewed the token", "expires", renewed.ExpirationTimestamp)
	}
	return err
}

// keepApart also stores a renewed token where no other tool puts the old one back, unless atollctl made the Secret.
func (c *credential) keepApart(ctx context.Context, key client.ObjectKey, old join.Credentials, token string) error {
	given, err := kube.Peek[corev1.Secret](ctx, c.Local, key)
	if given == nil || given.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByCLI {
		return err
	}
	key.Name = names.RenewedToken
	_, err = converge.For[corev1.Secret](c.Local, converge.OwnedBy(v1alpha1.ManagedByMember)).Converge(ctx, key,
		func(current *corev1.Secret) *corev1.Secret {
			current = kube.OrNew(current)
			old.KeepRenewed(current, token)
			return current
		})
	return err
}
