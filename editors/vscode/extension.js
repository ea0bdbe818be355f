// Starts `spawnfix server`, which does all the work.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function restart() {
  await deactivate();
  const command = vscode.workspace.getConfiguration("spawnfix").get("path");
  const documentSelector = [
    { language: "python", scheme: "file" },
    { language: "python", scheme: "untitled" },
    { language: "python", notebook: "jupyter-notebook" },
  ];
  client = new LanguageClient("spawnfix", { command, args: ["server"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(`Could not start "${command}". Install spawnfix, or set spawnfix.path to it.`);
  }
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("spawnfix.restart", restart),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("spawnfix") && restart()),
  );
  return restart();
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

module.exports = { activate, deactivate };
