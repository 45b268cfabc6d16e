package config

import "topicgate/gateway"

func (c *checker) rocketMQBackend(at keyPath, backend *Backend) {
	c.forbid(at, onlyPulsar, "adminURL")
	if backend.Managed {
		c.forbid(at, notWhenManaged, "proxies")
		return
	}
	c.dialed(at.at("proxies"), backend.Proxies)
	if login := at.at("login"); backend.Login != nil {
		c.forbid(login, "is not used by a rocketmq backend, which takes an access key as user and its secret as password",
			"mechanism", "token", "tokenFile", "tokenURL", "clientID", "clientSecret", "scopes")
		backend.Login.Mechanism = gateway.MechanismPlain
	}
}
