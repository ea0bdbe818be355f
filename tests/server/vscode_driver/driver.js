// Does in VS Code what a user would, and writes what it saw to ../seen.json.
const fs = require("fs");
const path = require("path");
const vscode = require("vscode");

const shown = (uri) => vscode.languages.getDiagnostics(uri).filter((each) => each.source === "spawnfix");

function until(event, condition) {
  return new Promise((resolve) => {
    event(() => condition() && resolve());
    if (condition()) resolve();
  });
}

async function firstFinding(document) {
  await until(vscode.languages.onDidChangeDiagnostics, () => shown(document.uri).length);
  return shown(document.uri)[0];
}

async function fixFile(uri) {
  const editor = await vscode.window.showTextDocument(uri);
  await editor.edit((builder) => builder.insert(new vscode.Position(0, 0), "# unsaved\n"));
  await until(vscode.languages.onDidChangeDiagnostics, () => shown(uri)[0]?.range.start.line === 6);
  const [finding] = shown(uri);
  const hovers = await vscode.commands.executeCommand("vscode.executeHoverProvider", uri, finding.range.start);
  await fix(editor.document, finding);
  await editor.document.save();
  return { code: finding.code, route: finding.relatedInformation.length, hover: hovers[0].contents[0].value };
}

async function fixNotebook(uri) {
  const notebook = await vscode.workspace.openNotebookDocument(uri);
  await vscode.window.showNotebookDocument(notebook);
  const cell = notebook.cellAt(1).document;
  await fix(cell, await firstFinding(cell));
  await vscode.workspace.saveAll();
  return cell.getText();
}

async function fix(document, finding) {
  const command = "vscode.executeCodeActionProvider";
  let action;
  // VS Code cancels a request for actions when the editors around it change.
  while (!action?.edit) {
    const actions = await vscode.commands.executeCommand(command, document.uri, finding.range, "quickfix", 10);
    action = actions.find((each) => each.title.startsWith("spawnfix: Fix"));
  }
  await vscode.workspace.applyEdit(action.edit);
  await until(vscode.languages.onDidChangeDiagnostics, () => !shown(document.uri).length);
}

exports.activate = async () => {
  const folder = vscode.workspace.workspaceFolders[0].uri;
  let seen;
  try {
    const file = await fixFile(vscode.Uri.joinPath(folder, "train.py"));
    seen = { ...file, cell: await fixNotebook(vscode.Uri.joinPath(folder, "n.ipynb")) };
  } catch (error) {
    seen = { error: error.stack };
  }
  const result = path.join(folder.fsPath, "..", "seen.json");
  fs.writeFileSync(`${result}.tmp`, JSON.stringify(seen));
  fs.renameSync(`${result}.tmp`, result);
};
