package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/manifests"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/join"
	"atoll.dev/atoll/internal/problem"
)

// leaderTimeout is how long the leader is given to answer.
const leaderTimeout = 5 * time.Second

// accessBackoff gives a RoleBinding that was made a moment ago the time to take effect.
var accessBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Steps: 5}

// leaderConnection is a connection to the leader, made with a member's credentials.
type leaderConnection struct {
	*leadercache.Cache
	credentials join.Credentials
	// clusterUID is the name under which the member's cluster holds its Lease.
	clusterUID string
}

// projectedTokenLife is the shortest that an API server grants.
const projectedTokenLife = int64(minTokenLife / time.Second)

// credentialsOf returns what a member's controller presents. If that is a projected token, it asks for one like it.
func (a Admin) credentialsOf(ctx context.Context, set *v1alpha1.ClusterSet) (join.Credentials, error) {
	credentials, err := join.LoadCredentials(ctx, a.Client, set)
	if err != nil || !credentials.Projected {
		return credentials, err
	}
	account := &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: manifests.Member.Account()},
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{v1alpha1.LeaderAudience}, ExpirationSeconds: new(projectedTokenLife),
	}}
	if err := a.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return credentials, problem.New(v1alpha1.ReasonAccessDenied, "cannot get the controller's token: %v", err)
	}
	credentials.Token = request.Status.Token
	return credentials, nil
}

// connect reaches the leader as the member's controller does. The caller closes the connection.
func (a Admin) connect(ctx context.Context, credentials join.Credentials) (*leaderConnection, error) {
	clusterUID, err := join.ClusterUID(ctx, a.Client)
	if err != nil {
		return nil, err
	}
	credentials.ProxyURL = cmp.Or(a.Proxies[credentials.Server], credentials.ProxyURL)
	leader, err := credentials.Dial(ctx)
	if err != nil {
		return nil, err
	}
	a.sayf("Contacting the leader at %s...", credentials.Server)
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	denied := func(err error) bool { return credentials.Explain(err).Reason == v1alpha1.ReasonAccessDenied }
	if err := retry.OnError(accessBackoff, denied, func() error {
		_, err := credentials.Check(ctx, leader, clusterUID)
		return err
	}); err != nil {
		leader.Close()
		return nil, err
	}
	return &leaderConnection{Cache: leader, credentials: credentials, clusterUID: clusterUID}, nil
}

// checkAdmitted makes sure that this cluster may join under its ID. It returns the member's Lease, if there is one.
func (l *leaderConnection) checkAdmitted(ctx context.Context) (*coordinationv1.Lease, error) {
	err := l.Direct.Get(ctx, l.Key(l.credentials.ClusterID), &v1alpha1.MemberCluster{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the set has not admitted %q: "+
			"run `atollctl create membertoken %[1]s --output-file FILE` on the leader, and join with that file",
			l.credentials.ClusterID)
	}
	if err != nil {
		return nil, l.credentials.Explain(err)
	}
	if foreign := l.credentials.Foreign(); foreign != nil {
		return nil, foreign
	}
	return l.credentials.Check(ctx, l.Cache, l.clusterUID)
}
