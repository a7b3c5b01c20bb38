package node

import "dynring/auth"

func (n *Node) buildUsers() error {
	n.users = auth.New(auth.Options{AdminPassword: n.cfg.AdminPassword, Maps: &n.maps, Change: n.cluster.Change, Log: n.log})
	n.onClose(n.users.Close)
	n.counter("login_failures_total", "Logins refused for a wrong name or password, on any client port.", n.users.Failures)
	if config := n.cfg.ClientTLS; config != nil && config.GetCertificate != nil {
		n.gauge("certificate_expiry_timestamp_seconds", "When the certificate of the client ports expires.", func() int64 {
			certificate, err := config.GetCertificate(nil)
			if err != nil {
				return 0
			}
			return certificate.Leaf.NotAfter.Unix()
		})
	}
	return nil
}
