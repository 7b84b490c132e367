// oidc-provider on loopback, with its own sign-in and consent pages. It prints its issuer.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const { clients, staffFile, hasUserInfo } = JSON.parse(process.argv[2]);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients,
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["only for tests"] },
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    // With a UserInfo endpoint, the ID token has no address or groups. Without one, it has both.
    features: { userinfo: { enabled: hasUserInfo } },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, ...JSON.parse(readFileSync(staffFile))[sub] }),
    }),
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
