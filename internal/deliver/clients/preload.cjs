// keygrant has Node load this first. It sends TLS connections to the bound hosts
// through the run's proxy, and leaves all others alone. Every HTTPS client ends
// in tls.connect, whichever agent it brings, so that is where it steps in.
'use strict';

// Deno loads this too, but may not let it read a file. It obeys HTTPS_PROXY by itself.
if ('Deno' in globalThis) {
  // @ts-expect-error A CommonJS module is the body of a function.
  return;
}

const childProcess = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const tls = require('node:tls');

/** @typedef {{name: string, port: string}} Host */
/** @typedef {{url: string, ca: string, keys: {placeholder: string, hosts: Host[]}[], changes: Record<string, {before: string, after: string}>}} Route */
/** @typedef {{host: string, port: string, via?: string}} Target Where a socket leads, and through which proxy. */
/** @typedef {import('node:net').Socket} Socket */
/** @typedef {import('node:tls').ConnectionOptions} TLSOptions */

/** @type {Route} */
const route = JSON.parse(fs.readFileSync(`${__dirname}/route.json`, 'utf8'));
const hosts = route.keys.flatMap((key) => key.hosts);
const proxy = new URL(route.url);

// A library that saw the proxy variables would send other hosts' requests that way too. Children get them back.
for (const [name, { before, after }] of Object.entries(route.changes)) {
  if (process.env[name] === after && before) {
    process.env[name] = before;
  } else if (process.env[name] === after) {
    delete process.env[name];
  }
}

/** @type {WeakMap<object, Target>} */
const targets = new WeakMap();

/**
 * Returns the name as the proxy knows it, if a key is bound to it.
 * @param {unknown} name
 * @param {string} port
 */
function boundName(name, port) {
  const host = String(name ?? '').toLowerCase().replace(/^\[|[\].]$/g, '');
  /** @param {Host} bound */
  const matches = (bound) => (bound.name.startsWith('*.') ? host.endsWith(bound.name.slice(1)) : host === bound.name);
  return hosts.some((bound) => bound.port === port && matches(bound)) ? host : undefined;
}

/**
 * @param {string} host
 * @param {string} port
 */
function joinHostPort(host, port) {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/**
 * Reads the arguments of a connect: (options), or (port, host, options) with the last two optional.
 * @param {any[]} args
 * @returns {TLSOptions}
 */
function optionsOf(args) {
  const positional = typeof args[0] === 'object' ? {} : { port: args[0], host: typeof args[1] === 'string' ? args[1] : undefined };
  return Object.assign(positional, ...args.filter((arg) => typeof arg === 'object'));
}

/**
 * Notes where a socket leads. If the first thing written to it is CONNECT, it leads on from there.
 * @param {Socket} socket
 * @param {Target} first
 */
function follow(socket, first) {
  targets.set(socket, first);
  if (Object.hasOwn(socket, 'write')) {
    return;
  }
  /** @param {any[]} args */
  function write(...args) {
    if (socket.write === write) {
      Reflect.deleteProperty(socket, 'write');
    }
    const head = typeof args[0] === 'string' ? args[0] : Buffer.isBuffer(args[0]) ? args[0].toString('latin1', 0, 4096) : '';
    const onward = /^CONNECT (\S+):(\d+) HTTP/.exec(head);
    if (onward) {
      const basic = /^proxy-authorization: *basic +(\S+)/im.exec(head);
      const login = basic ? `${encodeURIComponent(Buffer.from(basic[1], 'base64').toString()).replace('%3A', ':')}@` : '';
      const scheme = socket instanceof tls.TLSSocket ? 'https' : 'http';
      targets.set(socket, { host: onward[1], port: onward[2], via: `${scheme}://${login}${joinHostPort(first.host, first.port)}` });
    }
    return Reflect.apply(Object.getPrototypeOf(socket).write, socket, args);
  }
  Object.defineProperty(socket, 'write', { value: write, configurable: true, writable: true });
}

const connectSocket = net.Socket.prototype.connect;

/** @param {any[]} args */
net.Socket.prototype.connect = function connect(...args) {
  const result = Reflect.apply(connectSocket, this, args);
  const { host, port } = optionsOf(Array.isArray(args[0]) ? args[0] : args);
  if (Number(port)) {
    follow(this, { host: host || 'localhost', port: String(port) });
  }
  return result;
};

/**
 * Returns a socket on which TLS can start at once, since the proxy is asked not to answer the CONNECT.
 * @param {Target} target
 */
function openTunnel({ host, port, via }) {
  const address = joinHostPort(host, port);
  const socket = net.connect({ host: proxy.hostname, port: Number(proxy.port), noDelay: true });
  socket.write([
    `CONNECT ${address} HTTP/1.1`,
    `Host: ${address}`,
    `Proxy-Authorization: Basic ${Buffer.from(`${proxy.username}:${proxy.password}`).toString('base64')}`,
    'Keygrant-Quiet: 1',
    ...(via ? [`Keygrant-Via: ${via}`] : []),
    '\r\n',
  ].join('\r\n'));
  return socket;
}

const connectTLS = tls.connect;

/** @param {any[]} args */
tls.connect = function connect(...args) {
  const options = optionsOf(args);
  const own = /** @type {Socket | undefined} */ (options.socket);
  const target = own ? targets.get(own) : { host: options.host || 'localhost', port: String(options.port) };
  const host = target && (boundName(options.servername, target.port) ?? boundName(target.host, target.port));
  // A client's certificate cannot be shown through the proxy.
  if (!target || !host || options.cert || options.pfx || (options.path && !own)) {
    return Reflect.apply(connectTLS, this, args);
  }
  const socket = own && target.via?.endsWith(`@${proxy.host}`) ? own : openTunnel({ ...target, host });
  const listener = args.find((arg) => typeof arg === 'function');
  const secure = connectTLS({ ...options, host, socket, ca: route.ca, crl: undefined, secureContext: undefined }, listener);
  if (own && own !== socket) {
    // Its owner would take an early close for a failure.
    own.on('error', () => {}).unref();
    secure.once('close', () => own.destroy());
  }
  if (!own && options.timeout) {
    secure.setTimeout(options.timeout);
  }
  return secure;
};

/**
 * Returns the environment for a child. One that may use a bound key gets the proxy and this script, even if its NODE_OPTIONS is replaced.
 * @param {string[]} words The child's command line.
 * @param {NodeJS.ProcessEnv} env
 */
function environmentFor(words, env) {
  if (!env.KEYGRANT_PROXY && !Object.values(env).some((value) => route.keys.some((key) => String(value).includes(key.placeholder)))) {
    return env;
  }
  /** @type {NodeJS.ProcessEnv} */
  const kept = {};
  // Node passes on what env inherits, too.
  for (const name in env) {
    kept[name] = env[name];
  }
  for (const [name, { before, after }] of Object.entries(route.changes)) {
    if ((env[name] ?? '') === before) {
      kept[name] = after;
    }
  }
  if (!String(env.NODE_OPTIONS).includes('keygrant-preload.cjs')) {
    kept.NODE_OPTIONS = `--require "${__filename.replace(/[\\"]/g, '\\$&')}" ${env.NODE_OPTIONS ?? ''}`;
  }
  // A shell that sets it, as package.json scripts do, is beyond reach. From version 24, Node's own clients can do without.
  if (words.some((word) => /\bNODE_OPTIONS=/.test(word))) {
    kept.NODE_USE_ENV_PROXY = '1';
  }
  return kept;
}

const children = /** @type {any} */ (childProcess);
const spawn = children.ChildProcess.prototype.spawn;

/** @param {{args?: string[], envPairs?: string[]}} options */
children.ChildProcess.prototype.spawn = function (options) {
  if (Array.isArray(options?.envPairs)) {
    // On Windows, a name can begin with =.
    const env = Object.fromEntries(options.envPairs.map((pair) => [pair.slice(0, pair.indexOf('=', 1)), pair.slice(pair.indexOf('=', 1) + 1)]));
    options.envPairs = Object.entries(environmentFor(options.args ?? [], env)).map(([name, value]) => `${name}=${value}`);
  }
  return spawn.call(this, options);
};

for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
  const original = children[name];
  /** @param {any[]} args */
  children[name] = function (...args) {
    // The options follow the command, and its arguments if it is given any.
    const at = name !== 'execSync' && (Array.isArray(args[1]) || args[2] !== undefined) ? 2 : 1;
    if (typeof (args[at] ?? {}) === 'object') {
      const words = args.flat().filter((arg) => typeof arg === 'string');
      args[at] = { ...args[at], env: environmentFor(words, args[at]?.env ?? process.env) };
    }
    return Reflect.apply(original, this, args);
  };
}
