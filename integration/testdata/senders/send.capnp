# A worker that sends $API_KEY, for `workerd test`.
using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      compatibilityDate = "2025-01-01",
      bindings = [(name = "API_KEY", fromEnvironment = "API_KEY")],
      modules = [(name = "main.js", esModule =
        `export default { async test(_, env) {
        `  await fetch('https://api.openai.com/v1/models', { headers: { authorization: 'Bearer ' + env.API_KEY } });
        `} };
      )],
    )),
    (name = "internet", network = (allow = ["192.0.2.1/32"], tlsOptions = (trustedCertificates = [embed "ca.pem"]))),
  ],
);
